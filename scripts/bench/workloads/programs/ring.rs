// Passes tokens round a ring of threads and prints hand-offs a second. Usage: ring SECONDS
use std::{
    cell::Cell,
    sync::{mpsc::channel, Arc, Mutex},
    thread,
    time::Instant,
};
thread_local!(static HOPS: Cell<u64> = Cell::new(0));
const N: u64 = 256;
const TOKENS: u64 = 16;
fn main() {
    let secs: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let total = Arc::new(Mutex::new(0));
    let (first, mut last) = channel::<u64>();
    let mut threads = Vec::new();
    for i in 0..N {
        let (tx, next) = channel();
        let (rx, total) = (std::mem::replace(&mut last, next), total.clone());
        threads.push(
            thread::Builder::new()
                .name(format!("stage{}", i))
                .spawn(move || {
                    for v in rx {
                        HOPS.with(|h| h.set(h.get() + 1));
                        tx.send(v + i).unwrap();
                    }
                    *total.lock().unwrap() += HOPS.with(Cell::get);
                })
                .unwrap(),
        );
    }
    for _ in 0..TOKENS {
        first.send(0).unwrap();
    }
    let (start, mut laps) = (Instant::now(), 0);
    while start.elapsed().as_secs_f64() < secs {
        assert_eq!(last.recv().unwrap(), N * (N - 1) / 2);
        first.send(0).unwrap();
        laps += 1;
    }
    let elapsed = start.elapsed().as_secs_f64();
    drop(first);
    for t in threads {
        t.join().unwrap();
    }
    assert_eq!(*total.lock().unwrap(), (laps + TOKENS) * N);
    assert!(thread::spawn(|| std::panic::resume_unwind(Box::new(())))
        .join()
        .is_err());
    println!("{}", (laps * N) as f64 / elapsed);
}
