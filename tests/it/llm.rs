//! The `llm` step, against a mock of chat completions.

use serde_json::{Value, json};

use crate::mock::{Mock, Reply};
use crate::workdir::{Ran, Workdir, input};

const CSV: &str = "id,city,price,note\n1,Prato,1.5,private\n2,Lagso,2.0,private\n3,Oslo,900.0,private\n4,Lagso,2.0,private\n5,Rome,1.0,private\n";

fn completion(content: Value) -> Reply {
    ending(json!({ "finish_reason": "stop", "message": { "content": content.to_string(), "refusal": null } }))
}

fn ending(choice: Value) -> Reply {
    Reply::json(200, json!({ "choices": [choice], "usage": { "total_tokens": 500 } }))
}

fn findings(findings: impl Iterator<Item = Value>) -> Reply {
    completion(json!({ "findings": findings.collect::<Value>() }))
}

/// Keeps each request's body. `answer` gets it, and its rows.
fn model(answer: impl Fn(&Value, &[Value]) -> Reply + Send + 'static) -> Mock<Vec<Value>> {
    Mock::start(Vec::new(), move |bodies, request| {
        assert_eq!(
            (request.path.as_str(), request.headers["authorization"].as_str()),
            ("/v1/chat/completions", "Bearer sk-hunter22")
        );
        let body = request.json();
        bodies.push(body.clone());
        answer(&body, &serde_json::from_str::<Vec<Value>>(body["messages"][1]["content"].as_str().unwrap()).unwrap())
    })
}

fn repairs(rows: &[Value]) -> Reply {
    let repair = |row: &Value| match (row["cells"]["city"].as_str(), row["cells"]["price"].as_str()) {
        (Some("Lagso"), _) => {
            Some(json!({ "row": row["row"], "column": "city", "value": "Lagos", "reason": "a typo" }))
        }
        (_, Some("900.0")) => {
            Some(json!({ "row": row["row"], "column": "price", "value": "9.25", "reason": "=too high" }))
        }
        (Some("Rome"), _) => Some(json!({ "row": row["row"], "column": "city", "value": "Rome", "reason": "right" })),
        _ => None,
    };
    findings(rows.iter().filter_map(repair))
}

fn step(mock: &Mock<Vec<Value>>, options: &str) -> String {
    format!(
        "llm: {{ instructions: Mend it, base_url: '{}/v1', model: tiny, api_key: sk-hunter22, {options} }}",
        mock.url
    )
}

fn ask(dir: &Workdir, mock: &Mock<Vec<Value>>, options: &str) -> Ran {
    let ran = dir.steps(&[&step(mock, options), "drop: note"]);
    assert!(!ran.stderr.contains("hunter"), "{}", ran.stderr);
    ran
}

const REPAIRED: &str = "id,city,price\n1,Prato,1.50\n2,Lagos,2.00\n3,Oslo,9.25\n4,Lagos,2.00\n5,Rome,1.00\n";

#[test]
fn repairs_are_listed_and_only_what_is_named_is_sent_once() {
    let (mock, dir) = (model(|_, rows| repairs(rows)), input(CSV));
    let options = "columns: [city, price], where: id > 1, batch_rows: 2";
    ask(&dir, &mock, options)
        .prints(REPAIRED)
        .says(&["sent 3 distinct rows to tiny, for 1000 tokens", "made 3 changes"]);
    let changes = "file,row,column,old_value,new_value,reason,made_by,applied\nin.csv,3,city,Lagso,Lagos,a typo,model tiny,true\n\
        in.csv,4,price,900.0,9.25,'=too high,model tiny,true\nin.csv,5,city,Lagso,Lagos,a typo,model tiny,true\n";
    assert_eq!(dir.read("t.changes.csv"), changes);
    let sent = json!(*mock.state()).to_string();
    assert!(!sent.contains("private") && !sent.contains("Prato") && sent.contains(r#""strict":true"#));

    ask(&dir, &mock, options).prints(REPAIRED).says(&["3 distinct rows answered before"]);
    assert!(ask(&dir, &mock, &format!("{options}, apply: false")).ok().says(&["proposed 3"]).stdout.contains("Lagso"));
    dir.write("in.csv", format!("{CSV}6,Pisa,1.0,\n"));
    dir.run("check job.yaml").ok().says(&["would send 1 distinct row"]);
    assert_eq!(mock.state().len(), 2);
}

#[test]
fn a_reply_cannot_reach_beyond_its_cells() {
    let cases = [
        (json!({ "row": 1, "column": "note", "value": "x", "reason": "" }), "`note`, which it may not"),
        (json!({ "row": 1, "column": "city", "value": "x", "reason": "" }), "`city`, which it may not"),
        (json!({ "row": 99, "column": "price", "value": "1", "reason": "" }), "row 99 that was not sent"),
        (json!({ "row": 1, "column": "price", "value": "cheap", "reason": "" }), "`cheap` is no decimal"),
        (json!({ "row": 1, "column": "price", "value": "9".repeat(38), "reason": "" }), "is no decimal"),
        (json!({ "row": 1, "delete": true }), "other fields"),
    ];
    for (finding, problem) in cases {
        let (mock, dir) = (model(move |_, _| findings([finding.clone()].into_iter())), input(CSV));
        ask(&dir, &mock, "columns: [city, price], change: price").stops(&["in.csv line 2", problem]);
        assert_eq!(dir.list(""), ["in.csv", "job.yaml"]);
    }
}

#[test]
fn a_batch_that_is_cut_off_is_halved_and_a_refusal_is_traced_to_its_row() {
    let cut = model(|_, rows| {
        if rows.len() > 1 {
            ending(json!({ "finish_reason": "length", "message": { "content": "{\"fi" } }))
        } else {
            repairs(rows)
        }
    });
    ask(&input(CSV), &cut, "columns: [city, price]").prints(REPAIRED);
    let refusal = json!({ "finish_reason": "stop", "message": { "content": null, "refusal": "No." } });
    let prim = model(
        move |_, rows| if json!(rows).to_string().contains("Oslo") { ending(refusal.clone()) } else { repairs(rows) },
    );
    ask(&input(CSV), &prim, "columns: [city, price]").stops(&["in.csv line 4", "refuses the row: No."]);
}

#[test]
fn options_that_a_service_lacks_are_given_up() {
    let mock = model(|body, rows| {
        match ["max_completion_tokens", "temperature"].into_iter().find(|name| body.get(name).is_some()) {
            Some(name) => Reply::json(400, json!({ "error": { "message": format!("Unsupported parameter: {name}") } })),
            None if body["response_format"]["type"] != "json_object" => {
                Reply::json(400, json!({ "error": { "message": "This response_format is unavailable" } }))
            }
            None => repairs(rows),
        }
    });
    ask(&input(CSV), &mock, "columns: [city, price]").prints(REPAIRED);
}

#[test]
fn a_failing_service_stops_the_run_or_gives_way_to_the_fallback() {
    for (status, code, problem) in
        [(401, "invalid_api_key", "check the key"), (402, "", "no credit"), (429, "insufficient_quota", "no credit")]
    {
        let mock = model(move |_, _| {
            Reply::json(status, json!({ "error": { "message": "x".repeat(290) + "sk-hunter22", "code": code } }))
        });
        ask(&input(CSV), &mock, "columns: price, action: flag, batch_rows: 1").stops(&[problem]);
        assert_eq!(mock.state().len(), 1);
        let ran = ask(&input(CSV), &mock, "columns: price, action: flag, fallback: [outliers: price]")
            .ok()
            .says(&["used the fallback (outliers)"]);
        assert!(
            ran.stdout.starts_with("id,city,price,is_outlier,outlier_reason\n")
                && ran.stdout.contains("3,Oslo,900.0,true,\n"),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn ceilings_hold_and_what_was_paid_for_is_kept() {
    let (mock, dir) = (model(|_, rows| repairs(rows)), input(CSV));
    ask(&dir, &mock, "columns: [city, price], max_rows: 3, fallback: [outliers: price]")
        .stops(&["max_rows: 3", "nothing was sent"]);
    assert_eq!(mock.state().len(), 0);
    let options = "columns: [city, price], batch_rows: 1, max_tokens: 1300, cache: answers.jsonl";
    ask(&dir, &mock, options).stops(&["max_tokens: 1300", "1000 are used"]);
    assert!(mock.state().iter().all(|body| body["max_completion_tokens"].as_u64() < Some(1000)));
    ask(&dir, &mock, options).prints(REPAIRED);
    assert_eq!(mock.state().len(), 4);
    let cut = model(|_, _| ending(json!({ "finish_reason": "length" })));
    ask(&dir, &cut, "columns: price, max_tokens: 900, fallback: [outliers: price]").stops(&["max_tokens: 900"]);
    ask(&dir, &mock, "columns: city, cache: in.csv").refuses(&["other than answers"]);
}

#[test]
fn flags_and_opinions_come_with_their_reasons() {
    let flags = model(|_, rows| {
        findings(
            rows.iter()
                .filter(|row| row["cells"]["price"] == "900.0")
                .map(|row| json!({ "row": row["row"], "reason": "dear" })),
        )
    });
    let dir = input(CSV);
    assert!(
        ask(&dir, &flags, "columns: price, action: flag").ok().stdout.contains("2.0,false,\n3,Oslo,900.0,true,dear\n")
    );
    assert!(dir.read("t.changes.csv").ends_with("in.csv,4,is_outlier,false,true,dear,model tiny,true\n"));

    let opinions = model(|_, rows| {
        assert_eq!(rows[0]["cells"], json!({ "name_a": "Ana", "name_b": "Anna" }));
        findings([json!({ "row": 1, "value": "same", "reason": "alike" })].into_iter())
    });
    let expected = "decision,name_a,name_b,model_opinion,model_reason\n,Ana,Anna,same,alike\n";
    ask(&input("decision,name_a,name_b,note\n,Ana,Anna,x\n"), &opinions, "columns: name, action: review")
        .prints(expected);
}
