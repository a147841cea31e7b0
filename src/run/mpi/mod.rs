//! Chains or data spread over the ranks of an MPI job. It needs the feature `mpi`.
//!
//! Every rank runs the same program, whose `main` hands its work to [`run`].

mod gather;
mod shards;

use std::marker::PhantomData;
use std::ops::Range;

use mpi::Threading;
use mpi::datatype::PartitionMut;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use priorwise_samplers::error::catch_panic;

use super::split::share;
use crate::error::{Error, Result};

/// This process's place in the job. It stays on the thread that [`run`] gave it to.
pub struct Job {
    rank: usize,
    ranks: usize,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// The points at which all ranks meet.
#[derive(Clone, Copy)]
enum Meeting {
    Chains,
    Shards,
    End,
}

/// Starts MPI, does `work`, and waits for the other ranks. A process can call it once.
///
/// If `work` fails or panics on any rank, that rank prints the cause and aborts the whole job with
/// status 1, since the others could wait for it for ever.
pub fn run<T>(work: impl FnOnce(&Job) -> Result<T>) -> Result<T> {
    let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
        .ok_or_else(|| Error::invalid("MPI has already been started in this process; call `mpi::run` once"))?;
    let world = universe.world();
    let job = Job { rank: world.rank() as usize, ranks: world.size() as usize, stays_on_its_thread: PhantomData };
    Ok(or_abort(|| {
        if threading < Threading::Serialized {
            return Err(Error::invalid("this MPI library does not support MPI_THREAD_SERIALIZED"));
        }
        let result = work(&job)?;
        // An empty slice of bytes has the address 1, which Open MPI takes for MPI_IN_PLACE.
        job.meet(Meeting::End, &[0])?;
        Ok(result)
    }))
}

impl Job {
    /// This process's rank, counted from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// This rank's even share of `0..rows`.
    pub fn share(&self, rows: usize) -> Range<usize> {
        share(rows, self.rank, self.ranks)
    }

    /// Gives every rank's message to all. Each use of MPI begins here, so ranks that have taken
    /// different paths get an error where they would otherwise hang.
    fn meet(&self, meeting: Meeting, message: &[u8]) -> Result<Vec<Vec<u8>>> {
        let world = SimpleCommunicator::world();
        let mut announced = vec![0_u64; 2 * self.ranks];
        world.all_gather_into(&[meeting as u64, message.len() as u64][..], &mut announced[..]);
        if let Some(rank) = announced.chunks(2).position(|theirs| theirs[0] != meeting as u64) {
            return Err(Error::invalid(format!(
                "rank {rank} has left out a call to `chains` or `sharded`, or made one more; \
                 every rank must make the same calls"
            )));
        }
        let lens = || announced.chunks(2).map(|theirs| theirs[1] as usize);
        let total: usize = lens().sum();
        if i32::try_from(total).is_err() {
            return Err(Error::invalid(format!(
                "the ranks would exchange {total} bytes, over MPI's limit of 2 GiB; \
                 give the run a `directory`, or `keep` fewer variables"
            )));
        }
        let counts: Vec<i32> = lens().map(|len| len as i32).collect();
        let starts: Vec<i32> = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        let mut all = vec![0_u8; total];
        world.all_gather_varcount_into(message, &mut PartitionMut::new(&mut all[..], &counts[..], &starts[..]));
        Ok(starts.iter().zip(lens()).map(|(&start, len)| all[start as usize..][..len].to_vec()).collect())
    }
}

fn or_abort<T>(work: impl FnOnce() -> Result<T>) -> T {
    catch_panic(work).unwrap_or_else(|error| {
        let world = SimpleCommunicator::world();
        eprintln!("rank {}: {error}", world.rank());
        world.abort(1)
    })
}
