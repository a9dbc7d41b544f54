//! Each module imports only those that stand above it in the table of docs/architecture.md.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// From the module that imports nothing to the one that wires all together.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let rows = Regex::new(r"(?m)^\| `([a-z]+)` \|").unwrap();
    rows.captures_iter(&page).map(|row| row[1].to_owned()).collect()
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// The first name of each `crate::` path, also of those inside braces.
fn imports(source: &str) -> BTreeSet<String> {
    let tokens = Regex::new(r"\w+|[{},]").unwrap();
    let mut found = BTreeSet::new();
    for path in source.split("crate::").skip(1) {
        let (mut depth, mut is_first) = (0, true);
        for token in tokens.find_iter(path).map(|token| token.as_str()) {
            match token {
                "{" => depth += 1,
                "}" => depth -= 1,
                "," => is_first = depth == 1,
                name if std::mem::take(&mut is_first) => drop(found.insert(name.to_owned())),
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    found
}

#[test]
fn imports_are_found_in_every_form() {
    let source = "use crate::{a::{self, X, Y}, b,\n c::Z};\nfn f() { crate::d::g(x, y) }";
    assert!(imports(source).iter().eq(["a", "b", "c", "d"]));
}

#[test]
fn the_table_has_every_module() {
    let lib = fs::read_to_string(Path::new(ROOT).join("src/lib.rs")).unwrap();
    let modules = lib.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    assert_eq!(modules.map(str::to_owned).collect::<BTreeSet<_>>(), layers().into_iter().collect());
}

#[test]
fn imports_go_one_way() {
    let layers = layers();
    for (index, layer) in layers.iter().enumerate() {
        for file in files(Path::new(ROOT).join("src").join(layer)) {
            for import in imports(&fs::read_to_string(&file).unwrap()) {
                assert!(layers[..=index].contains(&import), "{file:?} imports {import}");
            }
        }
    }
}

#[test]
fn the_modules_below_kueue_do_not_know_it() {
    let kueue = Regex::new("(?i)kueue|ClusterQueue|LocalQueue").unwrap();
    // `config` has the plan's key `drain: kueue`, and the permissions that it needs.
    for layer in
        layers().iter().take_while(|layer| *layer != "kueue").filter(|layer| *layer != "config")
    {
        for file in files(Path::new(ROOT).join("src").join(layer)) {
            assert!(!kueue.is_match(&fs::read_to_string(&file).unwrap()), "{file:?} names Kueue");
        }
    }
}
