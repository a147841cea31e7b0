//! A regression whose rows are spread over the ranks of an MPI job.
//!
//!     cargo build --release --features mpi --example sharded
//!     mpirun -n 2 target/release/examples/sharded

use priorwise::Sampling;
use priorwise::model::*;

fn main() -> priorwise::Result<()> {
    priorwise::run::mpi::run(|job| {
        // Each rank loads only its own rows. These are made up.
        let rows = job.share(100_000);
        let dose: Vec<f64> = rows.clone().map(|row| (row % 101) as f64 / 50.0 - 1.0).collect();
        let cured: Vec<bool> = rows.map(|row| row % 101 + row % 97 > 90).collect();
        let shard = Model::build(|m| {
            let baseline = m.param("baseline", Normal::new(0.0, 5.0));
            let slope = m.param("slope", Normal::new(0.0, 5.0));
            m.observe("cured", BernoulliLogit::new(baseline + slope * &dose), &cured);
        })?;
        if let Some(fit) = job.sharded(&shard, |whole| Sampling::new(whole).seed(1).run())? {
            println!("{fit}");
        }
        Ok(())
    })
}
