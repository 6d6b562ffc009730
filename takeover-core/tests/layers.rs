//! The workspace's sources can be read from the bottom up. No rule here has an exception.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree};

/// The folders of `takeover-core`. Each may import only those before it.
const LAYERS: [&str; 8] = ["base", "model", "system", "store", "runtime", "agents", "engine", "drivers"];
/// What reaches outside the process, and so has no place in the model.
const IMPURE: [&str; 11] = [
    "tokio",
    "std::fs",
    "std::process",
    "std::net",
    "std::env",
    "std::thread",
    "base::files",
    "base::output",
    "base::platform",
    "base::stopper",
    "Timestamp::now",
];

type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// What each `use` brings in, by the name that it has here.
    imports: Vec<(String, Segments)>,
    /// Every path in the code, within macros too.
    paths: Vec<Segments>,
}

/// A crate's modules, tests aside, by their paths from the root.
#[derive(Default)]
struct Sources(BTreeMap<Segments, Module>);

impl Sources {
    fn of(name: &str) -> Self {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name).join("src");
        let root = ["lib.rs", "main.rs"].map(|file| src.join(file)).into_iter().find(|file| file.exists());
        Self::parse(&std::fs::read_to_string(root.expect("a crate root")).expect("source"), &src)
    }

    fn parse(root: &str, folder: &Path) -> Self {
        let mut sources = Self::default();
        sources.add(&[], syn::parse_file(root).expect("Rust").items, folder);
        sources
    }

    fn add(&mut self, at: &[String], items: Vec<Item>, folder: &Path) {
        let mut module = Module::default();
        for item in items.into_iter().filter(|item| !item.to_token_stream().to_string().starts_with("# [cfg (test)]")) {
            match item {
                Item::Mod(child) => {
                    let within = folder.join(child.ident.to_string());
                    let items = child.content.map(|(_, items)| items).unwrap_or_else(|| {
                        let source = std::fs::read_to_string(within.with_extension("rs"));
                        let source = source.or_else(|_| std::fs::read_to_string(within.join("mod.rs")));
                        syn::parse_file(&source.expect("a module's file")).expect("Rust").items
                    });
                    self.add(&[at, &[child.ident.to_string()]].concat(), items, &within);
                }
                Item::Use(import) => flatten(&import.tree, Vec::new(), &mut module.imports),
                other => collect_paths(other.to_token_stream(), &mut module.paths),
            }
        }
        module.paths.extend(module.imports.iter().map(|(_, path)| path.clone()));
        self.0.insert(at.into(), module);
    }

    /// The module that defines what `path` names, following re-exports, and whether the root was among those.
    /// `None` for what is not in this crate.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<(Segments, bool)> {
        let mut at = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ => {
                    let imports = &self.0[&at].imports;
                    let is_at_root = at.is_empty() && !from.is_empty();
                    return match imports.iter().find(|(name, target)| name == segment && target[0] != *segment) {
                        Some((_, target)) => {
                            let (found, by_root) = self.resolve(&at, &[target, &path[index + 1..]].concat())?;
                            Some((found, by_root || is_at_root))
                        }
                        None => (index > 0).then(|| (at, is_at_root && imports.iter().any(|(name, _)| name == "*"))),
                    };
                }
            }
        }
        Some((at, false))
    }

    fn breaches(&self, layers: &[&str]) -> BTreeSet<String> {
        let (mut breaches, mut siblings) = (BTreeSet::new(), BTreeSet::new());
        let layer = |module: &Segments| layers.iter().position(|layer| module.first().is_some_and(|top| top == layer));
        for (from, path) in self.0.iter().flat_map(|(from, module)| module.paths.iter().map(move |path| (from, path))) {
            let (name, written, found) = (from.join("::"), path.join("::"), self.resolve(from, path));
            let reached = found.as_ref().map(|(to, _)| to.join("::")).unwrap_or_default();
            if name.starts_with("model") && IMPURE.iter().any(|it| written.starts_with(it) || reached.starts_with(it)) {
                breaches.insert(format!("{name} is not pure: {written}"));
            }
            let Some((to, by_root)) = found.filter(|_| !from.is_empty()) else { continue };
            if by_root {
                breaches.insert(format!("{name} imports through the root: {written}"));
            }
            if layer(&to) > layer(from) {
                breaches.insert(format!("{name} imports upward: {written}"));
            }
            if let Some(parting) = from.iter().zip(&to).position(|(ours, theirs)| ours != theirs) {
                siblings.insert((from[..=parting].join("::"), to[..=parting].join("::")));
            }
        }
        let in_cycles = siblings.iter().filter(|(from, to)| leads(&siblings, to, from));
        breaches.extend(in_cycles.map(|(from, to)| format!("{from} imports {to}, which leads back to it")));
        breaches
    }
}

fn leads(edges: &BTreeSet<(String, String)>, start: &String, goal: &String) -> bool {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(next) = pending.pop() {
        pending.extend(edges.iter().filter(|(from, to)| from == next && seen.insert(to)).map(|(_, to)| to));
    }
    seen.contains(goal)
}

fn flatten(tree: &UseTree, mut path: Segments, into: &mut Vec<(String, Segments)>) {
    let (last, name) = match tree {
        UseTree::Group(group) => return group.items.iter().for_each(|tree| flatten(tree, path.clone(), into)),
        UseTree::Path(step) => return flatten(&step.tree, [path, vec![step.ident.to_string()]].concat(), into),
        UseTree::Name(leaf) => (leaf.ident.to_string(), None),
        UseTree::Rename(leaf) => (leaf.ident.to_string(), Some(leaf.rename.to_string())),
        UseTree::Glob(_) => ("*".into(), None),
    };
    path.extend((last != "self").then_some(last));
    into.push((name.or(path.last().cloned()).unwrap_or_default(), path));
}

fn collect_paths(tokens: TokenStream, into: &mut Vec<Segments>) {
    let (mut path, mut colons) = (Vec::new(), 0);
    for token in tokens {
        match token {
            TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
            TokenTree::Ident(name) if std::mem::take(&mut colons) == 2 => path.push(name.to_string()),
            other => {
                into.extend(Some(std::mem::take(&mut path)).filter(|path| path.len() > 1));
                colons = 0;
                match other {
                    TokenTree::Ident(name) => path.push(name.to_string()),
                    TokenTree::Group(group) => collect_paths(group.stream(), into),
                    _ => {}
                }
            }
        }
    }
    into.extend(Some(path).filter(|path| path.len() > 1));
}

fn assert_none(breaches: &BTreeSet<String>) {
    assert!(breaches.is_empty(), "{breaches:#?}");
}

#[test]
fn the_core_is_in_layers_around_a_pure_model() {
    let core = Sources::of("takeover-core");
    let folders: BTreeSet<_> = core.0.keys().filter_map(|module| Some(module.first()?.as_str())).collect();
    assert_eq!(folders, LAYERS.into());
    assert_none(&core.breaches(&LAYERS));
}

#[test]
fn no_other_crate_has_a_cycle_or_imports_through_its_root() {
    let breaches = |name| Sources::of(name).breaches(&[]).into_iter().map(move |breach| format!("{name}: {breach}"));
    assert_none(
        &["takeover-gates", "takeover", "takeover-terminal", "takeover-cli", "takeover-temporal"]
            .into_iter()
            .flat_map(breaches)
            .collect(),
    );
}

#[test]
fn each_kind_of_breach_is_found_however_it_is_written() {
    let source = "
        pub use engine::Engine;
        mod base { pub mod files {} }
        mod model {
            pub use {one::One, other::Other};
            mod one { use crate::model::Other; use crate::base::files; pub struct One; }
            mod other { pub struct Other; fn f() { vec![super::One]; std::fs::read(); } }
            mod third { use super::{One, Other}; }
        }
        mod system { use crate::Engine; #[cfg(test)] mod tests { use crate::engine; } }
        mod engine { pub struct Engine; }";
    let expected = [
        "model::one imports model::other, which leads back to it",
        "model::one is not pure: crate::base::files",
        "model::other imports model::one, which leads back to it",
        "model::other is not pure: std::fs::read",
        "system imports through the root: crate::Engine",
        "system imports upward: crate::Engine",
    ];
    assert_eq!(Sources::parse(source, Path::new("")).breaches(&LAYERS), expected.map(String::from).into());
}

#[test]
fn the_manuals_diagram_has_the_layers_in_order() {
    let page = include_str!("../../docs/architecture.md");
    let folders = page.lines().filter_map(|line| line.strip_prefix("    ")?.split_once("/ "));
    assert_eq!(folders.rev().map(|(folder, _)| folder).collect::<Vec<_>>(), LAYERS);
}
