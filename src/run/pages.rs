//! Room for draws, on huge pages where the system offers them.
//!
//! Touching fresh memory 4 kB at a time takes a third of a run of a cheap model, and threads queue
//! for it. NumPy gives Linux the same advice for the same reason.

/// Makes room for `len` values in all.
pub(super) fn reserve(values: &mut Vec<f64>, len: usize) {
    if len > values.capacity() {
        values.reserve_exact(len - values.len());
        #[cfg(target_os = "linux")]
        advise_huge_pages(values.as_mut_ptr().cast(), values.capacity() * size_of::<f64>());
    }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "no crate wraps this call safely for a `Vec`")]
fn advise_huge_pages(start: *mut libc::c_void, bytes: usize) {
    const PAGE: usize = 1 << 12;
    const FEWEST_BYTES: usize = 1 << 22;
    if bytes >= FEWEST_BYTES {
        let before = start.addr() % PAGE;
        // SAFETY: this advice changes neither the contents of memory nor its mapping, and a refusal is harmless.
        unsafe { libc::madvise(start.wrapping_byte_sub(before), before + bytes, libc::MADV_HUGEPAGE) };
    }
}
