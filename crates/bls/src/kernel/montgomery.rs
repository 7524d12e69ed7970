//! Montgomery products. All operands are carried and in [0, 2^10·p), and all results are carried and in [0, 2p).
//!
//! R is over 2^35·p, so a sum of dozens of such products is far below R·p and needs one reduction and no subtraction. A
//! single product may also have one operand below 2^26·p, if the other is below 2p.
//!
//! Results are written in place, because the compiler would copy each one that was returned.

use super::{
    lanes::{LIMB_BITS, Lanes},
    limbs::{
        Columns, LIMBS, Limbs, P, P_INVERSE, add, carry_with, each_limb, power_of_two, shifted_modulus, sub, zeros,
    },
};

/// The columns of a product, signed and uncarried. One product adds less than 2^56 to each, either way.
pub type Wide<L> = [L; 2 * LIMBS];

/// The real and imaginary parts of an element of Fp2.
type Complex<L> = [Limbs<L>; 2];

/// Inlines a part of a product where that is little code, and otherwise shares one copy between all operations.
macro_rules! part {
    ($body:expr) => {
        if L::HAS_SHORT_PRODUCTS { $body } else { outlined!($body) }
    };
}

/// A product in Fp, not yet reduced.
#[inline(always)]
pub fn product<L: Lanes>(a: &Limbs<L>, b: &Limbs<L>) -> Wide<L> {
    part!(accumulate(zeros(), a, b))
}

/// A sum plus a product in Fp. The multiplier does the adding for nothing.
#[inline(always)]
pub fn plus_product<L: Lanes>(sum: &Wide<L>, a: &Limbs<L>, b: &Limbs<L>) -> Wide<L> {
    part!(accumulate(*sum, a, b))
}

#[inline(always)]
fn accumulate<L: Lanes>(sum: Wide<L>, a: &Limbs<L>, b: &Limbs<L>) -> Wide<L> {
    let mut columns = Columns::new(sum);
    each_limb!(i => { each_limb!(j => { columns.add_product(i + j, b[i], a[j]) }) });
    columns.all()
}

/// A square, in 36 products of limbs instead of 64.
#[inline(always)]
fn square<L: Lanes>(a: &Limbs<L>) -> Wide<L> {
    part!({
        let mut columns = Columns::new(zeros());
        each_limb!(i => {
            each_limb!(j => {
                if i < j {
                    columns.add_product(i + j, a[i], a[j]);
                }
            });
            columns.double(2 * i);
            columns.double(2 * i + 1);
            columns.add_product(2 * i, a[i], a[i]);
        });
        columns.all()
    })
}

/// The limbs of a constant, each given twice, so that no product shares its copy with another.
type Constant = [[u64; 2]; LIMBS];

/// What [`reduce`] multiplies by.
struct Constants {
    /// For each of the six lowest columns, what keeps its value modulo p when it moves to the seventh.
    moves: [Constant; 6],
    /// Likewise for a move by one column. It repeats the last of `moves`, again so that no copy is shared.
    last_move: Constant,
    modulus: Constant,
}

const CONSTANTS: Constants = {
    const fn twice(limbs: [u64; LIMBS]) -> Constant {
        let mut constant = [[0; 2]; LIMBS];
        each_limb!(i => { constant[i] = [limbs[i]; 2] });
        constant
    }
    const fn move_by(columns: i32) -> Constant {
        twice(power_of_two(-(LIMB_BITS as i32) * columns))
    }
    let moves = [move_by(6), move_by(5), move_by(4), move_by(3), move_by(2), move_by(1)];
    Constants { moves, last_move: move_by(1), modulus: twice(P) }
};

/// Divides by R, modulo p, a value of at most 2^31·p², which may be negative only if `SIGNED`.
///
/// Montgomery's method clears one column after another, and each waits for a product from the one before. Here the six
/// lowest are moved up to the seventh all at once, each times the constant that keeps its value modulo p. The seventh is
/// moved up by one, which adds under p/4 to the result, and only the last is cleared by a multiple of p, which adds under p.
#[inline(always)]
pub fn reduce<L: Lanes, const SIGNED: bool>(result: &mut Limbs<L>, wide: &Wide<L>) {
    // 2^412·p is over 2^31·p², and adds p/16 to the result.
    const BIAS: [u64; 2 * LIMBS] = shifted_modulus(412);
    part!({
        let Constants { moves, last_move, modulus } = L::constants(&CONSTANTS);
        let mut columns = Columns::new(*wide);
        let mut moved = zeros::<L, 6>();
        for at in (LIMBS - 1..2 * LIMBS).filter(|_| SIGNED) {
            columns.add_constant(at, BIAS[at]);
        }
        // Adds the six moved limbs times one limb of their constants.
        macro_rules! add_moves {
            ($($j:literal)*) => {$(
                each_limb!(i => { columns.add_constant_product(6 + $j, moved[i], &moves[i][$j]) }; 0 1 2 3 4 5);
            )*};
        }

        // The seventh limb waits for the first products, and the last factor waits for the seventh. Each is started as
        // soon as it can be and used as late as it can be, and the other products fill the waits.
        each_limb!(i => {
            moved[i] = columns.carry_on(i).low_factor().prepared();
            columns.add_constant_product(6, moved[i], &moves[i][0]);
        }; 0 1 2 3 4 5);
        add_moves!(1);
        let seventh = columns.carry_on(6).low_factor().prepared();
        add_moves!(2 3);
        columns.add_constant_product(7, seventh, &last_move[0]);
        add_moves!(4);
        let last = columns.get(7).wrapping_mul(L::splat(P_INVERSE)).prepared();
        add_moves!(5 6 7);
        each_limb!(j => { columns.add_constant_product(7 + j, seventh, &last_move[j]) }; 1 2 3 4 5 6 7);
        each_limb!(j => {
            columns.add_constant_product(7 + j, last, &modulus[j]);
            result[j.saturating_sub(1)] = columns.carry_out(7 + j);
        });
        result[LIMBS - 1] = columns.get(2 * LIMBS - 1);
    })
}

/// A product in Fp.
#[inline(always)]
pub fn real_mul<L: Lanes>(result: &mut Limbs<L>, a: &Limbs<L>, b: &Limbs<L>) {
    outlined!(reduce::<L, false>(result, &product(a, b)))
}

/// Multiplies a value in Fp by another.
pub fn real_mul_assign<L: Lanes>(value: &mut Limbs<L>, factor: &Limbs<L>) {
    outlined!({
        let wide = product(value, factor);
        reduce::<L, false>(value, &wide)
    })
}

/// A square in Fp.
#[inline(always)]
pub fn real_square<L: Lanes>(result: &mut Limbs<L>, a: &Limbs<L>) {
    outlined!(reduce::<L, false>(result, &square(a)))
}

/// Squares one or two values `times` times.
pub fn square_repeatedly<L: Lanes>(values: &mut [&mut Limbs<L>], times: usize) {
    outlined!(for _ in 0..times {
        if let ([first, second], false) = (&mut *values, L::HAS_SHORT_PRODUCTS) {
            // Long products do not overlap by themselves, so no step here waits for the one just before it.
            let first_square = square(first);
            let second_square = square(second);
            reduce::<L, false>(first, &first_square);
            reduce::<L, false>(second, &second_square);
        } else {
            for value in values.iter_mut() {
                let wide = square(value);
                reduce::<L, false>(value, &wide);
            }
        }
    })
}

/// The norm of an element of Fp2, which is the sum of the squares of its parts.
#[inline(always)]
pub fn norm<L: Lanes>(result: &mut Limbs<L>, a: &Complex<L>) {
    outlined!(reduce::<L, false>(result, &add(square(&a[0]), &square(&a[1]))))
}

/// Karatsuba's product in Fp2, from those of the real parts, of the imaginary parts, and of the sums of both.
#[inline(always)]
pub fn karatsuba<L: Lanes>(reals: &Wide<L>, imaginaries: &Wide<L>, sums: &Wide<L>) -> [Wide<L>; 2] {
    [sub(*reals, imaginaries), sub(sub(*sums, reals), imaginaries)]
}

/// The real part plus the imaginary part, which is good only as a factor of products.
#[inline(always)]
pub fn sum_of_parts<L: Lanes>([real, imaginary]: &Complex<L>) -> Limbs<L> {
    carry_with(add(*real, imaginary), L::low_factor)
}

/// A product in Fp2, not yet reduced. Its columns are below 2^57 either way.
#[inline(always)]
pub fn complex_product<L: Lanes>(a: &Complex<L>, b: &Complex<L>) -> [Wide<L>; 2] {
    let sums = product(&sum_of_parts(a), &sum_of_parts(b));
    karatsuba(&product(&a[0], &b[0]), &product(&a[1], &b[1]), &sums)
}

/// A square in Fp2, not yet reduced.
#[inline(always)]
pub fn complex_square<L: Lanes>(a: &Complex<L>) -> [Wide<L>; 2] {
    let sum = square(&sum_of_parts(a));
    karatsuba(&square(&a[0]), &square(&a[1]), &sum)
}

/// Reduces a sum of at most 31 unreduced products, with signs.
#[inline(always)]
pub fn reduce_sum<L: Lanes>(result: &mut Limbs<L>, wide: &Wide<L>) {
    outlined!(reduce::<L, true>(result, wide))
}
