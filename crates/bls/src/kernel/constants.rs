//! Constants of BLS12-381. The tests against blst fail if any of them is wrong.

use super::{Element, G1, G2, Point};

/// The absolute value of the curve's parameter, which is negative.
pub const Z: u64 = 0xd201_0000_0001_0000;

/// For the curve and for its twist, the cube root of one that multiplies x when a point is multiplied by z².
pub const CUBE_ROOTS: [Element<1>; 2] = [
    Element::from_hex([
        "00000000000000005f19672fdf76ce51ba69c6076a0f77eaddb3a93be6f89688de17d813620a00022e01fffffffefffe",
    ]),
    Element::from_hex([
        "1a0111ea397fe699ec02408663d4de85aa0d857d89759ad4897d29650fb85f9b409427eb4f49fffd8bfd00000000aaac",
    ]),
];

/// w^(k·(p − 1)) for k from 0 to 5, where w^6 = 1 + i: what the Frobenius map multiplies w^k by.
pub const FROBENIUS: [Element<2>; 6] = [
    Element::small([1, 0]),
    Element::from_hex([
        "1904d3bf02bb0667c231beb4202c0d1f0fd603fd3cbd5f4f7b2443d784bab9c4f67ea53d63e7813d8d0775ed92235fb8",
        "00fc3e2b36c4e03288e9e902231f9fb854a14787b6c7b36fec0c8ec971f63c5f282d5ac14d6c7ec22cf78a126ddc4af3",
    ]),
    Element::from_hex([
        "0",
        "1a0111ea397fe699ec02408663d4de85aa0d857d89759ad4897d29650fb85f9b409427eb4f49fffd8bfd00000000aaac",
    ]),
    Element::from_hex([
        "06af0e0437ff400b6831e36d6bd17ffe48395dabc2d3435e77f76e17009241c5ee67992f72ec05f4c81084fbede3cc09",
        "06af0e0437ff400b6831e36d6bd17ffe48395dabc2d3435e77f76e17009241c5ee67992f72ec05f4c81084fbede3cc09",
    ]),
    Element::from_hex([
        "1a0111ea397fe699ec02408663d4de85aa0d857d89759ad4897d29650fb85f9b409427eb4f49fffd8bfd00000000aaad",
        "0",
    ]),
    Element::from_hex([
        "05b2cfd9013a5fd8df47fa6b48b1e045f39816240c0b8fee8beadf4d8e9c0566c63a3e6e257f87329b18fae980078116",
        "144e4211384586c16bd3ad4afa99cc9170df3560e77982d0db45f3536814f0bd5871c1908bd478cd1ee605167ff82995",
    ]),
];

/// What −ψ multiplies the conjugates of x and y by: 1/`FROBENIUS[2]` and −1/`FROBENIUS[3]`.
pub const MINUS_PSI: [Element<2>; 2] = [
    Element::from_hex([
        "0",
        "1a0111ea397fe699ec02408663d4de85aa0d857d89759ad4897d29650fb85f9b409427eb4f49fffd8bfd00000000aaad",
    ]),
    Element::from_hex([
        "06af0e0437ff400b6831e36d6bd17ffe48395dabc2d3435e77f76e17009241c5ee67992f72ec05f4c81084fbede3cc09",
        "135203e60180a68ee2e9c448d77a2cd91c3dedd930b1cf60ef396489f61eb45e304466cf3e67fa0af1ee7b04121bdea2",
    ]),
];

/// The generator of G1 over 4z² + 2z − 1, which is what clearing the cofactor multiplies a hash's G2 component by.
pub const G1_OVER_CLEARING: G1 = Point([
    Element::from_hex([
        "13f8a03cc1290aaabf0310d4f8a6f82f609f817b48e9624037691478da6330591b7033fbe70e43fed25305d2b0a09bb8",
    ]),
    Element::from_hex([
        "0a412a5118e01a585b93a91cf50a959d22690a56b473a7e48f27a91cbdcd19f9b369a58429ea9b18b3663b2d99d54404",
    ]),
]);

/// The generator of G2 over z + 1, which is what clearing the cofactor multiplies a hash's G1 component by.
pub const G2_OVER_CLEARING: G2 = Point([
    Element::from_hex([
        "06cd40f9deaf456a22af1da9aebafb1940cbb30ea860561169ae6cfac4071830622ef676c62356417c1e6b8a5605e9c0",
        "038039ce9de445bd72ea0a23b354778368e5592c57d0c5e813dc7997702e66411e3dce43ec885da07677c8b9ace6ebf3",
    ]),
    Element::from_hex([
        "02c461c67266a1ff32cdc240f00f896791d619595e3be9cd7714b398bef42a082caaef7119d4626ec80a661a669afb2a",
        "15433f1d25ee29f2e3158dc3d5adab094d611ffd419564f6658d467aca3283e248a5938e2efb684e9f7255311944928b",
    ]),
]);

/// The bits of an integer below its highest, from the top: the steps of multiplying by it, or raising to it.
pub fn bits_below_highest(integer: u128) -> impl Iterator<Item = bool> {
    (0..integer.ilog2()).rev().map(move |bit| integer >> bit & 1 == 1)
}
