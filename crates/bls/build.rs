//! Tells the crate two things that only a build script can know.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(unoptimized, host_has_avx2, host_has_ifma)");

    // Without optimisation the lanes are far slower than blst, so `Backend::Auto` avoids them.
    if env::var("OPT_LEVEL").is_ok_and(|level| level == "0") {
        println!("cargo::rustc-cfg=unoptimized");
    }

    // Only tests read these, to run the vector back ends that this CPU has and report the others as ignored.
    #[cfg(target_arch = "x86_64")]
    {
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            println!("cargo::rustc-cfg=host_has_avx2");
        }
        if is_x86_feature_detected!("avx512ifma") && is_x86_feature_detected!("avx512dq") {
            println!("cargo::rustc-cfg=host_has_ifma");
        }
    }
}
