// A record's height, from the filters that suit its size, and its other figures.
//
// Quadratic B-splines in the place weigh three neighbouring filters; filter k suits the place
// (k + 1) / 10. The height is then corrected for the arrival time.
// In:   the linear filters' outputs; a place; the first block's mean; what a short grade
//       adds to the height; two timing outputs.
// Out:  height, arrival, baseline and pre-trigger delta.
// Rate: 16 clocks a record. Cost: 3 multipliers.
#ifndef PG_TES_HEIGHT_HPP
#define PG_TES_HEIGHT_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

struct height {
  // The steps of a record, after those of its measures.
  enum { HEIGHT_OUT = MEASURES + HEIGHT_FILTERS, ARRIVAL_OUT, BASELINE_OUT, DELTA_OUT };
  static const int SHARE_FRACTION = 16;
  typedef ap_uint<SHARE_FRACTION + 1> share_t;

  cycle<DELTA_OUT + 1> time;
  bool first = true, on_measures = true, on_timing = false;
  place_t place = 0;
  pulse_size_t size = 0;
  mean_t first_mean = 0;
  measure_t of_grade = 0, above_first = 0, delta = 0;
  ap_int<measure_t::width + SHARE_FRACTION + 1> sum = 0;

  bool step(hls::stream<measure_t>& measures, hls::stream<place_t>& places,
            hls::stream<mean_t>& first_means, hls::stream<measure_t>& additions,
            hls::stream<timing_t>& timings, hls::stream<ap_int<32> >& figures) {
#pragma HLS INLINE
    if (first && (places.empty() || first_means.empty() || additions.empty())) return false;
    if ((on_measures && measures.empty()) || (on_timing && timings.empty())) return false;
    const int now = time.index;
    measure_t measure = 0;
    timing_t timing = 0;
    if (on_measures) measure = measures.read();
    if (on_timing) timing = timings.read();
    if (first) {
      place = places.read();
      first_mean = first_means.read();
      of_grade = additions.read();
      size = measure;
    }
    if (now == BASELINE) above_first = measure;
    if (now == DELTA) delta = measure;
    const share_t share = now < MEASURES ? share_t(0) : share_of(now - MEASURES, place);
    sum = (first ? decltype(sum)(0) : sum) + apart(share * measure);

    if (now >= HEIGHT_OUT) {
      ap_int<32> figure = timing;
      const int drop = TIMING_FRACTION - MEAN_FRACTION;
      const measure_t mixed = rounded<SHARE_FRACTION>(sum);
      if (now == HEIGHT_OUT) figure = mixed + of_grade + rounded<drop>(size * timing);
      if (now == BASELINE_OUT) figure = first_mean + above_first;
      if (now == DELTA_OUT) figure = delta;
      figures.write(figure);
    }
    on_timing = now == HEIGHT_OUT - 1 || now == HEIGHT_OUT;
    first = time.advance();
    on_measures = first || (on_measures && now != HEIGHT_OUT - 1);
    return true;
  }

  // They add up to exactly 1. The first and the last filter take the shares of all beyond them.
  static share_t share_of(ap_uint<4> filter, place_t place) {
#pragma HLS INLINE
    const int one = 1 << SHARE_FRACTION;
    const ap_uint<SHARE_FRACTION + 4> position = shl<3>(place) + shl<1>(place) + one / 2;
    const ap_int<5> nearest = (position >> SHARE_FRACTION) - 1;
    const ap_uint<SHARE_FRACTION> past = position;
    const share_t above = past * past >> (SHARE_FRACTION + 1), below = above + one / 2 - past;
    // The share of all the filters from this one up, and from the next.
    const auto from = [&](ap_int<6> own) -> share_t {
      return own < nearest ? share_t(one) : own == nearest ? share_t(one - below)
           : own == nearest + 1 ? above : share_t(0);
    };
    const share_t beyond = filter == HEIGHT_FILTERS - 1 ? share_t(0) : from(filter + 1);
    return (filter == 0 ? share_t(one) : from(filter)) - beyond;
  }
};

}  // namespace tes
}  // namespace pg
#endif
