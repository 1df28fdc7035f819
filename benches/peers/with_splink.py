"""Links a.csv, b.csv and c.csv. Tuned to them, with the cut-off chosen from the labels of 100,000 rows."""

import polars as pl
import splink.comparison_level_library as level
import splink.comparison_library as cl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on


def consolidate() -> None:
    tables = [pl.read_csv(f"{name}.csv", infer_schema=False).with_columns(source=pl.lit(name)) for name in "abc"]
    records = pl.concat(tables).with_row_index("unique_id").to_arrow()
    same_city = level.LevenshteinLevel("city", 2)
    same_address = level.And(level.LevenshteinLevel("street", 5), same_city)
    settings = SettingsCreator(
        link_type="dedupe_only",
        comparisons=[
            cl.NameComparison("first_name"),
            cl.NameComparison("last_name"),
            cl.DateOfBirthComparison("born", input_is_string=True),
            cl.CustomComparison([level.NullLevel("city"), same_address, same_city, level.ElseLevel()], "address"),
            cl.LevenshteinAtThresholds("email", 2),
            cl.ExactMatch("phone"),
        ],
        blocking_rules_to_generate_predictions=[
            block_on("first_name", "last_name"),
            block_on("born", "substr(last_name, 1, 1)"),
            block_on("born", "substr(first_name, 1, 1)"),
            block_on("last_name", "city"),
            block_on("first_name", "city"),
            block_on("street"),
            block_on("email"),
            block_on("phone"),
        ],
        retain_matching_columns=False,
    )
    linker = Linker(DuckDBAPI().register(records), settings, log_level="ERROR")
    sure = [block_on("phone"), block_on("email", "first_name"), block_on("first_name", "last_name", "born")]
    linker.training.estimate_probability_two_random_records_match(sure, recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=5e6, seed=1)
    for rule in (block_on("phone"), block_on("born", "last_name")):
        linker.training.estimate_parameters_using_expectation_maximisation(rule, estimate_without_term_frequencies=True)
    pairs = linker.inference.predict(threshold_match_weight=8)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, threshold_match_weight=8)
    clusters.as_duckdbpyrelation().select("source, id, cluster_id as entity_id").write_csv("out.csv")


if __name__ == "__main__":
    consolidate()
