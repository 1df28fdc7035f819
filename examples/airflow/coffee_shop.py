"""Runs the coffee shop's job each night. Put this file and job.yaml in the DAGs folder.

The workers need `onefold` installed, credentials for the clouds in their environment, and these Airflow variables,
which job.yaml describes: `coffee_shop_secret_url` (SHOP_URL), `coffee_shop_lake` and `coffee_shop_warehouse_url`.
"""

from datetime import datetime, timedelta, timezone
from pathlib import Path

from airflow.sdk import DAG, Variable, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException


def load_sales() -> dict[str, int]:
    """One task, since the job publishes nothing until all of its tables have succeeded."""
    # Airflow parses this file often, and would import Polars each time.
    import onefold

    run = get_current_context()["dag_run"]
    variables = {
        # Airflow hides a variable with `secret` in its name.
        "SHOP_URL": Variable.get("coffee_shop_secret_url"),
        "LAKE": Variable.get("coffee_shop_lake"),
        "WAREHOUSE_URL": Variable.get("coffee_shop_warehouse_url"),
        # A run that was started by hand may have no logical date.
        "DAY": (run.logical_date or run.run_after).date(),
    }
    try:
        summary = onefold.run(Path(__file__).with_name("job.yaml"), variables)
    except onefold.JobError as mistake:
        # A service may come back, but no retry mends a job.
        raise AirflowFailException(str(mistake)) from None
    print(summary)
    return {output.path: output.rows for output in summary.outputs}


with DAG(
    "coffee_shop",
    doc_md=__doc__,
    schedule="30 2 * * *",
    start_date=datetime(2026, 3, 1, tzinfo=timezone.utc),
    catchup=False,
    max_active_runs=1,
):
    task(load_sales, retries=2, retry_delay=timedelta(minutes=5), multiple_outputs=False)()
