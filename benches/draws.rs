//! The speed of CSV files, beside a loop over the csv crate's `serialize`.

use std::path::Path;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use priorwise::draws::{Draws, Layout, Role};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use tempfile::TempDir;

/// Four AR(1) chains of a vector.
fn autoregressive(len: usize, width: usize, coefficient: f64) -> Draws {
    let mut rng = StdRng::seed_from_u64(1);
    let mut chain = || {
        let mut values: Vec<f64> = (0..len * width).map(|_| rng.sample(StandardNormal)).collect();
        for index in width..values.len() {
            values[index] += coefficient * values[index - width];
        }
        values
    };
    let layout = Layout::new([("x".into(), vec![width], Role::Unknown)]).unwrap();
    Draws::new(layout, (0..4).map(|_| chain()).collect()).unwrap()
}

/// The tidy layout as a user of the csv crate would write it.
fn serialize_loop(draws: &Draws, path: &Path) {
    let mut writer = csv::Writer::from_path(path).unwrap();
    let index = [".chain", ".iteration", ".draw"].map(String::from);
    writer.write_record(index.into_iter().chain(draws.layout().labels())).unwrap();
    for (draw, row) in draws.rows().enumerate() {
        writer.serialize((draw / draws.chain_len() + 1, draw % draws.chain_len() + 1, draw + 1, row)).unwrap();
    }
    writer.flush().unwrap();
}

fn files(criterion: &mut Criterion) {
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let mut group = criterion.benchmark_group("csv");
    for (name, len, width) in [("wide", 1000, 250), ("long", 25_000, 10)] {
        let draws = autoregressive(len, width, 0.5);
        group.sample_size(10).throughput(Throughput::Elements((draws.len() * width) as u64));
        let mut time_writing = |writer: &str, write: &dyn Fn(&Path)| {
            group.bench_function(format!("{writer}/{name}"), |bencher| {
                let new_folder = || TempDir::new().unwrap();
                bencher.iter_batched_ref(
                    new_folder,
                    |folder| write(&folder.path().join("draws.csv")),
                    BatchSize::PerIteration,
                )
            });
        };
        time_writing("write", &|path| draws.write_csv(path).unwrap());
        time_writing("write_on_one_thread", &|path| one_thread.install(|| draws.write_csv(path)).unwrap());
        time_writing("serialize_loop", &|path| serialize_loop(&draws, path));

        let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        draws.write_csv(&file).unwrap();
        group.bench_function(format!("read/{name}"), |bencher| bencher.iter(|| Draws::read_csv(&file).unwrap()));
    }
}

criterion_group!(benches, files);
criterion_main!(benches);
