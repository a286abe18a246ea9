#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| iptag_guard::fuzz::tags(data));
