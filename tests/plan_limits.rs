//! A huge plan takes little memory and does not fill the log: it loads, or a stated limit refuses it.
#![cfg(target_os = "linux")]

use std::process::Command;

const MOST_KIB: u64 = 64 << 10;
const LOADS: &str = "no cluster";
const EXPANDED: &str = "limit of 4 MiB when expanded";
const COMPILED: &str = "limit of 32 MiB when compiled";

/// Runs the binary with no cluster, so it ends as soon as it has loaded the plan.
#[track_caller]
fn assert_cheap(plan: &str, expected: &str) {
    // A regex is refused only once it has grown to its limit, in a buffer that doubles.
    let most_kib = if expected == COMPILED { 3 * MOST_KIB } else { MOST_KIB };
    let folder = tempfile::tempdir().unwrap();
    let plan = format!("apiVersion: upgrade-sweep/v1\n{plan}\n");
    std::fs::write(folder.path().join("plan.yaml"), &plan).unwrap();
    // The kernel refuses memory beyond this limit, and the process then aborts.
    let output = Command::new("/bin/sh")
        .args(["-c", &format!("ulimit -d {most_kib} && exec \"$0\"")])
        .arg(env!("CARGO_BIN_EXE_upgrade-sweep"))
        .env_clear()
        .envs([("SWEEP_PLAN", "plan.yaml"), ("KUBECONFIG", "none")])
        .current_dir(&folder)
        .output()
        .unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let context = format!("{}: {said:.2000}\nfor {plan:.200}", output.status);
    assert_eq!(output.status.code(), Some(if expected == LOADS { 3 } else { 2 }), "{context}");
    assert!(said.contains(expected) && said.len() < 1500, "expected {expected:?}, got {context}");
}

fn phases(keys: &str, count: usize) -> String {
    format!("phases:\n{}", format!("- {{resource: pods, {keys}}}\n").repeat(count))
}

fn patterns(pattern: &str, count: usize) -> String {
    phases(&format!("match: '^old-{pattern}'"), count)
}

#[test]
fn patterns_that_people_write_are_cheap() {
    assert_cheap(&patterns(r"[\w.-]{1,253}$", 20), LOADS);
    assert_cheap(&patterns(r"[\w-]{1,63}", 200), LOADS);
    assert_cheap(&patterns(r"(?i)[a-z]+\b", 200), LOADS);
    let names: Vec<_> = (0..3000).map(|n| format!("name-{n}-of-many")).collect();
    assert_cheap(&patterns(&format!("({})$", names.join("|")), 1), LOADS);
}

#[test]
fn a_pattern_has_a_size_limit() {
    for pattern in ["a{1000}{1000}{1000}", r"\pL{1000}{1000}"] {
        assert_cheap(&patterns(pattern, 1), COMPILED);
    }
}

#[test]
fn a_file_that_is_just_within_the_limits_loads() {
    let names: Vec<_> = (0..100_000).map(|n| format!("n-{n}")).collect();
    assert_cheap(&phases(&format!("names: [{}]", names.join(",")), 1), LOADS);
    assert_cheap(&phases("names: [a]", 5000), LOADS);
    let labels = format!("- {{resource: pods, labels: '{}'}}", "a,".repeat(110_000));
    assert_cheap(&(patterns("a{1000}{30}", 8) + &labels), LOADS);
}

#[test]
fn size_and_depth_have_limits() {
    let laughs = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let tower = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1));
    for (plan, expected) in [
        (format!("a: {}", r#"["]","#.repeat(100_000)), "nests too deeply"),
        (format!("a: {}", "[".repeat(1_000_000)), "nests too deeply"),
        (format!("a:\n{}", "- ".repeat(500_000)), "nests too deeply"),
        (format!("a0: &a0 x\n{}", String::from_iter(tower)), "nests too deeply"),
        (format!("a0: &a0 x\n{}", String::from_iter(laughs)), EXPANDED),
        (format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(100_000)), EXPANDED),
        (format!("a: [{}]", "a,".repeat(500_000)), EXPANDED),
        (format!("a:\n- [[{}]]", "a,".repeat(500_000)), EXPANDED),
        (format!("---\n{{a: [{}]}}", "a,".repeat(500_000)), EXPANDED),
        (format!("a: [{}]", "a: b,".repeat(200_000)), EXPANDED),
        (format!("a: {}{}", "&a [".repeat(100), "a,".repeat(50_000) + &"]".repeat(100)), EXPANDED),
        (phases(&format!("labels: '{}'", "a,".repeat(500_000)), 1), EXPANDED),
        (phases(&format!("nameFrom: {}a", "a.".repeat(500_000)), 1), EXPANDED),
        ("#".repeat(1 << 20), "larger than 1 MiB"),
    ] {
        assert_cheap(&plan, expected);
    }
}

#[test]
fn an_error_quotes_only_a_short_piece() {
    let long = "X".repeat(900_000);
    for (keys, expected) in [
        (format!("labels: '{long}:'"), "is not a label selector"),
        (format!("nameFrom: '{long} '"), "is not a field path"),
        (format!("namespaces: [{long}]"), "is not a name"),
        (format!("names: {long}"), "write a list"),
        (format!("names: ['{}*']", "`a".repeat(400_000)), "use `match`"),
        (format!("? {long} : a"), "unknown key"),
        (format!("? {long} : [{}~]", "a,".repeat(50_000)), "this is empty"),
        (format!("propagation: '{}'", "`a".repeat(400_000)), "unknown"),
        (format!("match: '({}'", &long[..100_000]), "unclosed group"),
    ] {
        assert_cheap(&phases(&keys, 1), expected);
    }
    assert_cheap(&format!("phases: [resource: {}]", long.to_lowercase()), "is not a resource");
}
