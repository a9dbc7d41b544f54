use std::os::unix::ffi::OsStringExt;

use super::*;

fn read(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
    Settings::read(variables.iter().map(|(name, value)| (name.into(), value.into())))
}

fn accepted(name: &str, value: &str) -> Settings {
    let (settings, mistakes) = read(&[(name, value)]);
    assert_eq!(mistakes, [""; 0]);
    settings
}

#[test]
fn booleans_and_choices_are_read_as_typed() {
    for yes in ["true", "TRUE", " Yes ", "1", "on", "\"true\"", "true\r\n"] {
        assert!(accepted("SWEEP_DRY_RUN", yes).dry_run, "{yes:?}");
    }
    for no in ["false", "No", "0", "'off'"] {
        assert!(!accepted("SWEEP_BACKUP", no).backup, "{no:?}");
    }
    assert_eq!(accepted("SWEEP_BUSY", " Skip").busy, Busy::Skip);
    assert_eq!(accepted("SWEEP_LOG_FORMAT", "JSON").log_format, LogFormat::Json);
}

#[test]
fn durations_are_read_as_typed() {
    for typed in ["90", "90s", "1m30s", "1M 30S", " 1.5m ", "90000ms", "90 seconds"] {
        assert_eq!(accepted("SWEEP_TIMEOUT", typed).timeout, Duration::from_secs(90), "{typed:?}");
    }
    assert_eq!(accepted("SWEEP_FINALIZER_GRACE", "0").finalizer_grace, Duration::ZERO);
}

#[test]
fn numbers_are_read_as_typed() {
    for typed in ["1000000", "1e+06", "1_000_000", "1000000.0"] {
        assert_eq!(accepted("SWEEP_MAX_DELETES", typed).max_deletes, 1_000_000, "{typed:?}");
    }
    assert_eq!(accepted("SWEEP_QPS", "0.5").request_interval, Duration::from_secs(2));
}

#[test]
fn sizes_are_read_as_typed() {
    assert_eq!(read(&[]).0.max_backup, 64 << 20);
    for typed in ["512Mi", "512MiB", " 512 mib", "0.5Gi", "524288Ki", "536870912"] {
        assert_eq!(accepted("SWEEP_MAX_BACKUP", typed).max_backup, 512 << 20, "{typed:?}");
    }
    for typed in ["1M", "1MB", "1m", "1000k", "1e+06", "1E6", "1_000_000"] {
        assert_eq!(accepted("SWEEP_MAX_BACKUP", typed).max_backup, 1_000_000, "{typed:?}");
    }
}

#[test]
fn a_pushgateway_is_read_as_typed() {
    for (typed, url) in [
        ("gateway.test:9091", "http://gateway.test:9091"),
        (" HTTP://gateway.test:9091/#", "http://gateway.test:9091"),
        ("https://gateway.test/metrics/", "https://gateway.test"),
        ("https://gateway.test/push/metrics/job/upgrade-sweep", "https://gateway.test/push"),
        ("[::1]:9091", "http://[::1]:9091"),
        ("me:p@ss word@gateway.test", "http://gateway.test"),
    ] {
        assert_eq!(accepted("SWEEP_PUSHGATEWAY", typed).pushgateway.unwrap().url, url);
    }
}

#[test]
fn a_bad_pushgateway_is_named_without_its_password() {
    for (typed, cause) in [
        ("ftp://me:secret@gateway.test", "http:// or https://"),
        ("http://me:secret/1@gateway.test", "%2F"),
        ("http://me:secret@", "expected a URL"),
        ("http://me:secret@gate way", "expected a URL"),
        ("http://me:secret", "port"),
        ("gateway.test:99999", "port"),
        ("gateway.test/metrics/job/other", "no job"),
        ("gateway.test?token=secret", "query"),
    ] {
        let mistake = read(&[("SWEEP_PUSHGATEWAY", typed)]).1.concat();
        assert!(mistake.starts_with("SWEEP_PUSHGATEWAY: "), "{typed}: {mistake}");
        assert!(mistake.contains(cause) && !mistake.contains("secret"), "{typed}: {mistake}");
    }
}

#[test]
fn a_quoted_pattern_means_what_is_inside() {
    assert!(accepted("SWEEP_PROTECT", "'^a,b$'").protect.unwrap().is_match("a,b"));
}

#[test]
fn successors_are_read_as_typed() {
    for typed in ["a=b,c=d", " a = b, c=d, ", "a=b\r\nc=d\r\n", "'c=d,a=b,a=b'"] {
        let pairs = accepted("SWEEP_SUCCESSORS", typed).successors;
        assert_eq!(format!("{pairs:?}"), r#"{"a": "b", "c": "d"}"#, "{typed:?}");
    }
}

#[test]
fn the_default_interrupts_nobody_and_every_mode_forwards() {
    assert_eq!(read(&[]).0.busy, Busy::Handover);
    for (busy, needs_it) in
        [("", true), ("move", true), ("evict", false), ("wait", false), ("skip", false)]
    {
        assert_eq!(accepted("SWEEP_BUSY", busy).forward, Forward::Used);
        let mistakes = read(&[("SWEEP_BUSY", busy), ("SWEEP_FORWARD", "None")]).1.concat();
        assert_eq!(mistakes.contains("set SWEEP_BUSY to evict, wait or skip"), needs_it, "{busy}");
    }
}

#[test]
fn the_follow_ups_command_repeats_the_settings_but_no_password() {
    let given = [
        ("SWEEP_PROTECT", "^a b"),
        ("SWEEP_PUSHGATEWAY", "http://user:secret@gateway"),
        ("SWEEP_BUSY", "handover"),
    ];
    let settings = read(&given).0;
    let plan = crate::config::Plan::load(&settings).unwrap();
    let words = shlex::split(&settings.follow_up_command(&plan)).unwrap();
    assert_eq!(words, ["SWEEP_PROTECT=^a b", "SWEEP_FOLLOW_UP=true", "upgrade-sweep"]);
}

#[test]
fn empty_means_unset() {
    let blanks: Vec<_> =
        VARIABLES.iter().map(|(name, ..)| (format!("{PREFIX}{name}").into(), " ".into())).collect();
    assert_eq!(format!("{:?}", Settings::read(blanks)), format!("{:?}", read(&[])));
}

#[test]
fn every_variable_has_a_field() {
    for variable in VARIABLES {
        let mistakes = read(&[(&format!("{PREFIX}{}", variable.0), "1")]).1.concat();
        assert!(!mistakes.contains("unknown field"), "{mistakes}");
    }
}

#[test]
fn every_bad_value_is_named() {
    let bad = [
        ("SWEEP_DRY_RUN", "maybe"),
        ("SWEEP_TIMEOUT", "0"),
        ("SWEEP_TIMEOUT", "-5"),
        ("SWEEP_TIMEOUT", "1e30"),
        ("SWEEP_DRAIN_TIMEOUT", "soon"),
        ("SWEEP_FINALIZER_GRACE", "nan"),
        ("SWEEP_BUSY", "drain"),
        ("SWEEP_FORWARD", "true"),
        ("SWEEP_SUCCESSORS", "old"),
        ("SWEEP_SUCCESSORS", "old=a,old=b"),
        ("SWEEP_SUCCESSORS", "old="),
        ("SWEEP_MATCH", "("),
        ("SWEEP_MATCH", "a|"),
        ("SWEEP_MATCH", "."),
        ("SWEEP_PROTECT", "*-prod"),
        ("SWEEP_MAX_DELETES", "1.5"),
        ("SWEEP_MAX_BACKUP", "-1Mi"),
        ("SWEEP_MAX_BACKUP", "Mi"),
        ("SWEEP_MAX_BACKUP", "1,5Gi"),
        ("SWEEP_MAX_BACKUP", "1e30"),
        ("SWEEP_MAX_BACKUP", "unlimited"),
        ("SWEEP_CONCURRENCY", "0"),
        ("SWEEP_QPS", "-1"),
        ("SWEEP_BURST", "5"),
        ("SWEEP_WORKER_NAMESPACE", "../x"),
        ("SWEEP_LOG", "verbose"),
    ];
    let (_, mistakes) = read(&bad);
    assert_eq!(mistakes.len(), bad.len(), "{mistakes:#?}");
    for (name, _) in bad {
        assert!(mistakes.iter().any(|mistake| mistake.starts_with(name)), "{name}");
    }
}

#[test]
fn an_unknown_name_suggests_the_right_one() {
    for typed in
        ["SWEEP_DRYRUN", "sweep_dry_run", "SWEEP_DRY-RUN", "SWEEP_DRY_RUN ", "sweep-dry-run"]
    {
        let (_, mistakes) = read(&[(typed, "true")]);
        assert_eq!(mistakes, [format!("{typed} is not a setting; did you mean SWEEP_DRY_RUN?")]);
    }
}

#[test]
fn bytes_that_are_no_text_matter_only_in_a_setting() {
    let bytes = || OsString::from_vec(vec![0xff]);
    let (_, mistakes) = Settings::read([(bytes(), bytes()), ("SWEEP_PROTECT".into(), bytes())]);
    assert_eq!(mistakes, ["SWEEP_PROTECT is not valid UTF-8"]);
}
