//! Spreads checking over every core.

use std::{io, num::NonZero, sync::mpsc, thread};

use parking_lot::Mutex;

/// Runs `work`, on all cores, on each task that `produce` submits. Returns the results in order.
pub fn in_parallel<T: Send, R: Send>(
    produce: impl FnOnce(&mut dyn FnMut(T) -> io::Result<()>) -> io::Result<()>,
    work: impl Fn(T) -> R + Sync,
) -> io::Result<Vec<R>> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let (sender, tasks) = mpsc::sync_channel::<(usize, T)>(cores);
    let tasks = std::sync::Arc::new(Mutex::new(tasks));
    let results = Mutex::new(Vec::new());
    thread::scope(|scope| {
        let work = &work;
        let results = &results;
        let mut count = 0;
        for tasks in std::iter::repeat_n(tasks, cores) {
            scope.spawn(move || {
                for (number, task) in std::iter::from_fn(|| tasks.lock().recv().ok()) {
                    let result = work(task);
                    results.lock().push((number, result));
                }
            });
        }
        produce(&mut move |task| {
            count += 1;
            sender.send((count, task)).map_err(|_| io::Error::other("the checkers stopped"))
        })
    })?;
    let mut results = results.into_inner();
    results.sort_unstable_by_key(|(number, _)| *number);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
