//! Checks of the arithmetic that no certificate shows, because another check hides them.

use quorate::{bls::BackendChoice, kernel::Curve};

/// The test of the subgroup would refuse these too, but sums of many points are taken before it.
#[test]
fn an_x_with_no_point_does_not_decompress() {
    fn on<const D: usize>(curve: &dyn Curve<D>, blst: &dyn Curve<D>) {
        let encoding = |x: u8| {
            let mut bytes = [[0; 48]; D];
            (bytes[0][0], bytes[D - 1][47]) = (0x80, x);
            bytes
        };
        let encoded: Vec<_> = (1..=16).map(encoding).collect();
        let expected = blst.decompress(&encoded);
        assert!((1..16).contains(&expected.iter().flatten().count()));
        assert_eq!(curve.decompress(&encoded), expected);
    }
    let blst = BackendChoice::Blst.arithmetic().unwrap();
    for backend in BackendChoice::available() {
        on::<1>(backend.arithmetic().unwrap(), blst);
        on::<2>(backend.arithmetic().unwrap(), blst);
    }
}
