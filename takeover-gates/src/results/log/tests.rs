use super::*;

#[test]
fn every_rule_compiles() {
    assert_eq!(COMPILED.len(), RULES.concat().len());
}
