use crate::consolidate::clusters;
use crate::learning::customers;
use crate::workdir::Workdir;

const COMMAND: &str =
    "consolidate crm.csv billing.csv --id id --unique crm -o golden.csv --links links.csv --decisions said.csv";

const PAIRS: &str = "source_a,id_a,source_b,id_b,decision\n";

#[test]
fn decisions_win_over_scores_and_unique() {
    let dir = customers().with(
        "said.csv",
        format!("{PAIRS}crm,1,billing,1,Different\ncrm,5.0,crm,7,same\ncrm,3,crm,4,\ncrm,2,crm,99,same\n"),
    );
    dir.run(COMMAND).ok().says(&["followed 2 decisions; 1 more name a record"]);
    assert_eq!(
        clusters(&dir),
        [
            "billing:01",
            "billing:02 crm:2",
            "billing:03 crm:4",
            "billing:04",
            "billing:05 crm:6",
            "crm:1",
            "crm:3",
            "crm:5 crm:7"
        ]
    );
    let why = dir.run(&format!("{COMMAND} --explain crm:1 billing:01")).ok().stdout;
    assert!(why.contains("are different (said.csv line 2)"), "{why}");
}

#[test]
fn a_list_of_linked_ids_is_a_decision() {
    for list in ["crm;billing\n7;04\n", "source,id,entity_id\ncrm,7,x\ncrm,3,y\nbilling,04,x\n"] {
        let dir = customers().with("said.csv", list);
        dir.run(COMMAND).ok();
        assert!(clusters(&dir).contains(&"billing:04 crm:7".to_owned()), "{list}");
        dir.run(&format!("{COMMAND} --review said.csv")).refuses(&["also a file of `decisions`"]);
    }
}

#[test]
fn unclear_or_contradictory_decisions_stop_the_run() {
    let run = |rows: &str| customers().with("said.csv", format!("{PAIRS}{rows}")).run(COMMAND);
    run("crm,1,crm,2,maybe\n").stops(&["said.csv line 2", "`maybe`"]);
    run("crm,1,crm,,same\n").stops(&["said.csv line 2", "is missing"]);
    run("crm,1,erp,2,same\n").stops(&["said.csv line 2", "no source `erp`"]);
    run("crm,1,crm,2,same\ncrm,3,crm,2,same\ncrm,1,crm,3,different\n").stops(&[
        "`crm:1` and `crm:2` are the same (said.csv line 2)\n  `crm:2` and `crm:3` are the same (said.csv line 3)\n  `crm:1` and `crm:3` are different (said.csv line 4)",
    ]);
}

#[test]
fn a_review_is_answered_obeyed_and_never_overwritten() {
    for file in ["review.csv", "review.xlsx"] {
        let dir =
            Workdir::new().with("a.csv", "id,name\n001,Ana Duarte\n002,Ana Duarta\n003,Ben Okafor\n004,Ben Okaforr\n");
        let job = format!(
            "tables:
              a: {{ read: a.csv }}
              g: {{ consolidate: {{ sources: a, id: id, match: name, decisions: {file} }} }}
              links: {{ from: g.links, write: links.csv }}
              review: {{ from: g.review, write: [{file}, copy.csv] }}"
        );
        dir.job(&job).ok();
        dir.job(&job).ok();
        let review = dir.read("copy.csv");
        assert!(review.starts_with("decision,score,merged,source_a,id_a,source_b,id_b,name_a,name_b\n,0.9,true,a,001,a,002,Ana Duarte,Ana Duarta\n,0.9524,"), "{review}");

        dir.write("typed.csv", review.replacen("\n,", "\ndifferent,", 1));
        dir.run(&format!("convert typed.csv {file}")).ok();
        let answered = std::fs::read(dir.path(file)).unwrap();
        dir.job(&job).ok().says(&["review.2.", "has answers in it"]);
        assert_eq!(clusters(&dir), ["a:001", "a:002", "a:003 a:004"]);
        assert_eq!((std::fs::read(dir.path(file)).unwrap(), dir.read("copy.csv").lines().count()), (answered, 2));
    }
}

#[test]
fn answers_are_neither_misread_nor_overwritten() {
    let dir = Workdir::new().with("a.csv", "id,name\n1,Ana Duarte\n2,Bo Li\n");
    dir.write("d.csv", "verdict,source_a,id_a,source_b,id_b\ndifferent,a,1,a,2\n");
    dir.run("consolidate a.csv --id id --decisions d.csv").stops(&["d.csv line 2", "head that column `decision`"]);
    dir.write("d.csv", "decision,source_a,id_a,source_b,id_b\ndifferent,a,1,a,2\n");
    dir.run("consolidate a.csv --id id --links d.csv").refuses(&["a review with answers in it"]);
}

#[test]
fn a_decision_keeps_only_its_own_pair_apart() {
    let dir = Workdir::new().with("a.csv", "id,name\n1,Ann Lee\n2,Ann Lee\n3,Ann Lee\n");
    dir.write("said.csv", format!("{PAIRS}a,1,a,2,different\na,1,a,3,different\n"));
    dir.run("consolidate a.csv --id id -o golden.csv --links links.csv --decisions said.csv").ok();
    assert_eq!(clusters(&dir), ["a:1", "a:2 a:3"]);
}
