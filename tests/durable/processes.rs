//! The example `resume` as a process: killed, out of space, and as the tasks of an array.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Instant;

use priorwise::Stream;
use priorwise::draws::Draws;
use priorwise::rand::{RngExt, SeedableRng};
use tempfile::tempdir;

use crate::support::assert_same_output;

const KILLS: usize = 50;

/// Built with this test's features and profile, so that `cargo test` has already done the work.
static EXAMPLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let options = [
        (cfg!(feature = "plots"), "--features=plots"),
        (cfg!(feature = "cli"), "--features=cli"),
        (cfg!(feature = "mpi"), "--features=mpi"),
        (!cfg!(debug_assertions), "--release"),
    ];
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--example", "resume", "--message-format=json"]);
    let output = cargo.args(options.iter().filter(|option| option.0).map(|option| option.1)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    messages.filter_map(|message| message.unwrap()["executable"].as_str().map(PathBuf::from)).last().unwrap()
});

/// The example with its arguments, started through `wrapper` if there is one.
fn resume(folder: &Path, draws: &str, wrapper: Option<&str>) -> Command {
    let mut command = Command::new(wrapper.map_or(EXAMPLE.as_path(), |_| Path::new("sh")));
    if let Some(script) = wrapper {
        command.args(["-c", script]).arg(&*EXAMPLE);
    }
    command.arg(folder).args(["--draws", draws, "--seed", "1"]).stdout(Stdio::null());
    command.env_remove("SLURM_ARRAY_TASK_ID").env("CHECKPOINT_SECONDS", "0.004");
    command
}

#[test]
fn killed_at_random_moments_it_ends_with_the_same_files() {
    let straight = tempdir().unwrap();
    assert!(resume(straight.path(), "500", None).env_remove("CHECKPOINT_SECONDS").status().unwrap().success());
    let (mut rng, mut kills) = (Stream::seed_from_u64(1), [0; 3]);
    while kills.iter().sum::<usize>() < KILLS {
        let (timed, broken) = (tempdir().unwrap(), tempdir().unwrap());
        // Timed afresh, since the load on the machine changes.
        let began = Instant::now();
        assert!(resume(timed.path(), "500", None).status().unwrap().success());
        let whole = began.elapsed();
        for _ in 0..5 {
            let mut child = resume(broken.path(), "500", None).spawn().unwrap();
            std::thread::sleep(whole.mul_f64(rng.random_range(0.0..0.4)));
            child.kill().unwrap();
            if !child.wait().unwrap().success() {
                let has = |name: &str| usize::from(broken.path().join(name).exists());
                kills[has("run.checkpoint") + has("chain_1.csv")] += 1;
            }
        }
        assert!(resume(broken.path(), "500", None).status().unwrap().success());
        assert_same_output(straight.path(), broken.path());
    }
    println!("kills before the first checkpoint, in warm-up and after it: {kills:?}");
    assert!(kills[1] > 0 && kills[2] > 0, "{kills:?}");
}

// A limit on the size of files fails writes part-way, as a full disk does.
#[cfg(unix)]
#[test]
fn running_out_of_space_leaves_it_resumable() {
    let (straight, broken) = (tempdir().unwrap(), tempdir().unwrap());
    assert!(resume(straight.path(), "500", None).status().unwrap().success());
    let fails = |blocks: u32, file: &str| {
        let script = format!(r#"trap "" XFSZ; ulimit -f {blocks}; exec "$0" "$@""#);
        let output = resume(broken.path(), "500", Some(&script)).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains(file), "{message}");
    };
    fails(1, "run.checkpoint");
    // Checkpoints in warm-up can be as large as a chain's file, so get past them first.
    assert!(resume(broken.path(), "20", None).status().unwrap().success());
    fails(300, "chain_");
    fails(1, "run.checkpoint");
    fails(600, "chain_");
    assert!(resume(broken.path(), "500", None).status().unwrap().success());
    assert_same_output(straight.path(), broken.path());
}

#[test]
fn array_tasks_share_a_folder() {
    let (together, in_turn) = (tempdir().unwrap(), tempdir().unwrap());
    let task = |folder: &Path, id| resume(folder, "500", None).env("SLURM_ARRAY_TASK_ID", id).spawn().unwrap();
    for mut child in ["0", "1", "2"].map(|id| task(together.path(), id)) {
        assert!(child.wait().unwrap().success());
    }
    ["2", "1", "0"].into_iter().for_each(|id| assert!(task(in_turn.path(), id).wait().unwrap().success()));
    assert_same_output(together.path(), in_turn.path());
    let merged = Draws::read_csv(together.path()).unwrap();
    assert!(merged.chain_count() == 3 && merged.chains()[0] != merged.chains()[1]);
}
