//! Reading a file that holds several tests, and the scopes that they name.

use super::{LoadedTest, Scopes, rules};
use crate::{
    document::{Document, Faults, KeyPath},
    model::Bundle,
};

pub fn read(document: &Document<'_>, name: &str, scopes: &mut Scopes) -> Result<Vec<LoadedTest>, Faults> {
    let (Bundle { tests, configs }, root) = (document.read()?, KeyPath::ROOT);
    let mut flaws: Vec<_> =
        configs.iter().flat_map(|(key, scope)| rules::scope(scope, &root.key("configs").key(key))).collect();
    flaws.extend(tests.is_empty().then(|| root.key("tests").flaw("there are no tests here")));
    let loaded = scopes.after(configs, |scopes| {
        let load = |(index, test)| {
            let at = root.key("tests").key(index);
            flaws.extend(rules::test(&test, &at));
            let config = scopes.resolve(test.poi_config.as_ref(), &at, &mut flaws);
            LoadedTest::new(test, config, || format!("{name} {index}"))
        };
        tests.into_iter().enumerate().map(load).collect()
    });
    document.locate(flaws).or(loaded)
}
