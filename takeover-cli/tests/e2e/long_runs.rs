//! What is shown of a run whose journal is long.

use serde_json::json;
use takeover::{Event, Journal, Ledger, Record};
use takeover_testkit::model::going_on;

use crate::{BRAKED, DONE, FAILED, Rig, asking};

#[tokio::test]
async fn status_reads_on_from_a_bookmark_while_that_fits_the_journal_and_a_resume_reads_all() {
    let rig = Rig::new([asking("continue", "May this be released?"), going_on()]);
    let run = rig.goal(&["--max-cycles", "2"]).expect(BRAKED).json();
    let folder = rig.repo.join(".takeover/runs").join(run["run"].as_str().unwrap());
    let (path, bookmark) = (folder.join("journal.jsonl"), folder.join("bookmark.json"));
    let journal = Journal::at(&path);
    let mut last = journal.read_from(0).await.unwrap().pop().unwrap();
    let (first, short) = (last.seq + 1, rig.read(&path));
    let note = |seq| {
        (last.seq, last.event) =
            (seq, serde_json::from_value::<Event>(json!({ "type": "noted", "notice": "Still here." })).unwrap());
        last.clone()
    };
    assert!(journal.append(first, &(first..1200).map(note).collect::<Vec<Record>>()).await.unwrap());
    rig.takeover(&["steer", "Go on."]).expect(DONE);

    let (glanced, long, kept) = (rig.status(), rig.read(&path), rig.read(&bookmark));
    rig.write(&bookmark, "{");
    assert_eq!(rig.status(), glanced);

    rig.write(&bookmark, &kept);
    rig.write(&path, &long.replacen("Still here.", "Not as was.", 1));
    assert_eq!(rig.status(), glanced);
    rig.takeover(&["resume", "--max-cycles", "3"]).expect(FAILED).saying("is damaged");

    rig.sh("rm -r .git/takeover/spare");
    rig.write(&path, &short);
    rig.write(&bookmark, &kept.replace(r#""cycles":2"#, r#""cycles":7"#));
    assert_eq!(rig.status()["cycles"], 2);
}
