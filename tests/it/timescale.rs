//! TimescaleDB, in the edition that has no continuous aggregates.

use crate::loading::load;
use crate::servers::Db;

#[test]
fn candles_roll_up_by_first_highest_lowest_and_last() {
    let Some(db) = Db::timescale("candles") else { return };
    let options = |every: &str| {
        format!(
            "mode: upsert, key: [symbol, time], hypertable: time, rollups: {{ hourly: {every}, peaks: {{ every: 1d, by: [], columns: {{ top: max(high) }} }} }}"
        )
    };
    let head = "symbol,time,open,high,low,close,volume\n";
    let rows = "A,2024-01-31T10:30:00Z,3,9,2,4,1\nA,2024-01-31T10:00:00Z,5,6,1,3,2\nB,2024-01-31T10:00:00Z,1,1,1,1,1\n";
    load(&db.url, &format!("{head}{rows}"), &options("1h")).ok().says(&["made `hourly`"]);
    load(&db.url, &format!("{head}A,2024-01-31T10:45:00Z,4,4,4,7,1\n"), &options("1h")).ok().says(&["1 inserted"]);
    assert_eq!(db.rows("SELECT hypertable_name FROM timescaledb_information.hypertables"), "t");
    assert_eq!(
        db.rows("SELECT symbol, open, high, low, close, volume FROM hourly ORDER BY 1"),
        "A,5,9,1,7,4 / B,1,1,1,1,1"
    );
    assert_eq!(db.rows("SELECT top FROM peaks"), "9");
    load(&db.url, &format!("{head}{rows}"), &options("2h")).stops(&["`hourly` exists"]);
    load(&db.url, &format!("{head}{rows}"), "mode: replace").ok().says(&["4 deleted"]);
}

#[test]
fn a_server_without_the_extension_says_so() {
    let Some(db) = Db::postgres("no_timescale", "") else { return };
    load(&db.url, "time\n2024-01-31\n", "hypertable: time").stops(&["install TimescaleDB"]);
    load(&db.url, "time,id\n2024-01-31,1\n", "hypertable: time, key: id").refuses(&["time in the key"]);
}
