//! Scripts, init files and exit statuses.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::programs::{plain, project};
use crate::session::{Debugger, Home, assert_has, finish};

#[test]
fn actions_run_in_order_and_batch_stops_at_an_error() {
    let home = Home::new();
    home.write("s", "echo two\n");
    let ended = home.batch(&["-e", "echo one", "-x", "s", "-e", "echo three; bogus", "-e", "echo too far"]);
    assert_eq!((ended.status, ended.out.as_str()), (1, "one\ntwo\nthree\n"));
    let ended = finish(&mut home.hpd(&["-e", "bogus", "-x", "s"]), b"bogus\necho piped");
    assert_eq!((ended.status, ended.out.as_str()), (1, "two\npiped\n"));
    assert_eq!(finish(&mut home.hpd(&[]), b"echo a; exit; bogus\n").status, 0);
}

#[test]
fn scripts_work_as_people_save_them() {
    let clean = "# greet\nalias hi \"echo héllo\"\n\nhi  # say it\necho a \\\nb\nunalias -all\n";
    let pasted = clean.replace("alias hi \"echo héllo\"", "\talias\u{a0}hi\t“echo héllo”").replace("-all", "–all");
    let wide: Vec<u8> =
        format!("\u{feff}{}", pasted.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin_comments = [b"# caf\xe9\n", clean.as_bytes(), b"unalias -all # \x93all\x94"].concat();
    let home = Home::new();
    for bytes in [
        clean.into(),
        clean.replace('\n', "\r\n").into(),
        format!("\u{feff}{clean}").into(),
        clean.trim_end().into(),
        pasted.into(),
        wide,
        clean.replace('\n', "\r").into(),
        latin_comments,
    ] {
        home.write("my script", &bytes);
        for ended in [
            home.batch(&["-x", "my script"]),
            home.batch(&["-e", "input \"my script\""]),
            finish(&mut home.hpd(&[]), &bytes),
        ] {
            assert_eq!((ended.status, ended.out.as_str(), ended.err.as_str()), (0, "héllo\na b\n", ""));
        }
    }
    for bytes in [&b"\necho h\xe9llo\n"[..], b"\n\0e\0c\0h\0o\0\n\0"] {
        home.write("s", bytes);
        for ended in [home.batch(&["-x", "s"]), finish(&mut home.hpd(&[]), bytes)] {
            assert_eq!((ended.status, ended.out.as_str(), ended.err.lines().count()), (1, "", 1), "{}", ended.err);
            assert!(ended.err.ends_with("save it as UTF-8\n"), "{}", ended.err);
        }
    }
}

#[test]
fn an_error_in_a_script_names_its_line_and_ends_it() {
    let mut d = Debugger::empty();
    d.home.write("inner", "echo a \\\nb\n\n!!\necho too far\n");
    d.home.write("outer", "input inner\necho too far\n");
    assert!(
        !d.refuses("input outer", "inner:4: an earlier command cannot be recalled with ! in a script")
            .contains("too far")
    );
    d.refuses("input absent", "cannot read absent");
    d.refuses("input .", "directory");
    d.refuses("input /dev/zero", "not a text file");
}

#[test]
fn init_files_run_home_first_and_only_if_safe() {
    let home = Home::new();
    home.write("../.hpdinit", "set MAX_LIST = 7\nset MAX_LEVELS = 7\n");
    let local = home.write(".hpdinit", "set MAX_LIST = 8\n");
    let show = ["-e", "set MAX_LIST; set MAX_LEVELS"];
    fs::set_permissions(&local, Permissions::from_mode(0o644)).unwrap();
    assert_eq!(home.batch(&show).out, "reading ./.hpdinit\nMAX_LIST = 8\nMAX_LEVELS = 7\n");
    assert_eq!(home.batch(&["--no-init", show[0], show[1]]).out, "MAX_LIST = 20\nMAX_LEVELS = 20\n");

    fs::set_permissions(&local, Permissions::from_mode(0o664)).unwrap();
    let ended = home.batch(&show);
    assert_has(&ended.err, &["warning: ", "others can write it"]);
    assert_has(&ended.out, &["MAX_LIST = 7"]);

    // Root can give a file away; anyone else can link to one of root's.
    if std::os::unix::fs::chown(&local, Some(1), None).is_err() {
        fs::remove_file(&local).unwrap();
        std::os::unix::fs::symlink("/etc/passwd", &local).unwrap();
    }
    assert_has(&home.batch(&show).err, &["warning: ", "another user owns it"]);
}

#[test]
fn the_example_init_file_changes_no_variable() {
    let ended = Home::new().batch(&["-x", project().join(".hpdinit.example").to_str().unwrap(), "-e", "info"]);
    assert_eq!((ended.status, ended.err.as_str()), (0, ""));
    assert_has(&ended.out, &["all at their defaults", "4 aliases"]);
}

#[test]
fn a_command_after_go_never_runs_past_a_hit_that_it_has_not_shown() {
    let (home, program) = (Home::new(), plain("laps.c"));
    let script = format!("break lap; run; wait; {}print laps", "go; cont; go; go; wait; go; step; wait; ".repeat(6));
    let ended = home.batch(&["-e", &script, "-n", "4", &program.path]);
    assert_eq!((ended.status, ended.out.lines().last()), (0, Some("[0:3] 18")), "{}", ended.out);
}

#[test]
fn the_program_gets_no_part_of_a_piped_script() {
    let (home, program) = (Home::new(), plain("laps.c"));
    let script = format!("break lap; run; wait; cont\n{}cont; print laps\n", "# filler\n".repeat(5000));
    let ended = finish(home.hpd(&["--batch", "-x", "-"]).arg(&program.path), script.as_bytes());
    assert_eq!((ended.status, ended.out.lines().last()), (0, Some("[0] 2")), "{}", ended.out);
}
