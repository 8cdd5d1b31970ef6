// What the VAE is conditioned on: products of Chebyshev polynomials in a pulse's place and its phase.
//
// In:   a point.
// Out:  FEATURES values, three times; and the two that are the place and the phase themselves.
// Rate: one a clock. Cost: 9 multipliers.
// C:    FEATURES; place_degree(feature), up to 4; phase_degree(feature), up to 6.
#ifndef PG_TES_FEATURES_HPP
#define PG_TES_FEATURES_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

template <class C> struct features {
  static const int ONE = 1 << FEATURE_FRACTION;
  cycle<C::FEATURES> feature;
  ap_uint<2 * feature_t::width> point = 0;
  bool first = true;

  // T(m + n) = 2 T(m) T(n) - T(m - n)
  static feature_t sum_of(feature_t m, feature_t n, feature_t difference) {
#pragma HLS INLINE
    return rounded<FEATURE_FRACTION - 1>(m * n) - difference;
  }
  template <int Highest> static feature_t chebyshev(feature_t x, ap_uint<3> degree) {
#pragma HLS INLINE
    const feature_t one = ONE, second = sum_of(x, x, one), third = sum_of(second, x, x);
    feature_t value = degree == 0 ? one : degree == 1 ? x : degree == 2 ? second : third;
    if (degree == 4) value = sum_of(second, second, one);
    if (Highest > 4 && degree == 5) value = sum_of(third, second, x);
    if (Highest > 4 && degree == 6) value = sum_of(third, third, one);
    return value;
  }

  bool step(hls::stream<ap_uint<2 * feature_t::width> >& points, hls::stream<feature_t>& out,
            hls::stream<feature_t>& for_timing, hls::stream<feature_t>& for_grades,
            hls::stream<feature_t>& coordinates) {
#pragma HLS INLINE
    if (first && points.empty()) return false;
    if (first) point = points.read();
    const feature_t place = point >> feature_t::width;
    const feature_t of_place = chebyshev<4>(place, C::place_degree(feature.index));
    const feature_t of_phase = chebyshev<6>(point, C::phase_degree(feature.index));
    const feature_t value = rounded<FEATURE_FRACTION>(of_place * of_phase);
    out.write(value);
    for_timing.write(value);
    for_grades.write(value);
    if (C::place_degree(feature.index) + C::phase_degree(feature.index) == 1) coordinates.write(value);
    first = feature.advance();
    return true;
  }
};

}  // namespace tes
}  // namespace pg
#endif
