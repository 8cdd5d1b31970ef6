// Brings a short grade's height to the scale of whole records, at any size and arrival time.
//
// Its own linear function of the features takes the place of the height's error from the timing.
// In:   FEATURES values; a short filter's output with the grade; two timing outputs; jobs; the words
//       of loads, one for each feature of each short grade.
// Out:  that output again; and two timing outputs.
// Rate: FEATURES + 2 clocks a record. Cost: a RAM of 2 x FEATURES x 18 bits a channel, 1 multiplier.
// C:    CHANNELS; FEATURES.
#ifndef PG_TES_GRADE_SCALE_HPP
#define PG_TES_GRADE_SCALE_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

template <class C> struct grade_scale {
  static const int FRACTION = 16;
  typedef ap_int<2 + FRACTION> weight_t;
  typedef ap_int<weight_t::width + feature_t::width + 5> sum_t;

  banked_table<weight_t, SHORT_GRADES * C::FEATURES, C::CHANNELS> weights;
  cycle<C::FEATURES + 2> time;
  bool first = true, on_features = true;
  grade_t grade = 0;
  sum_t sum = 0;

  bool step(hls::stream<feature_t>& features, hls::stream<graded::beat_t>& heights,
            hls::stream<timing_t>& timings, hls::stream<job::beat_t>& jobs,
            hls::stream<load_word_t>& words, hls::stream<measure_t>& passed,
            hls::stream<timing_t>& corrected) {
#pragma HLS INLINE
    const bool fed = on_features ? !features.empty() && (!first || !heights.empty()) : !timings.empty();
    const bool moves = weights.order.working && fed;
    if (moves) {
      const int now = time.index;
      if (first) {
        const graded own{heights.read()};
        passed.write(own.height());
        grade = own.grade();
      }
      if (on_features) {
        const weight_t weight = weights.read((grade == FIRST_SHORT ? 0 : C::FEATURES) + now);
        sum = (first ? sum_t(0) : sum) + apart(weight * features.read());
      } else {
        const timing_t own = saturate<timing_t>(rounded<FRACTION + FEATURE_FRACTION - TIMING_FRACTION>(sum));
        const timing_t timing = timings.read();
        corrected.write(now == C::FEATURES && is_short(grade) ? own : timing);
      }
      first = time.advance();
      on_features = first || (on_features && now != C::FEATURES - 1);
      weights.order.working = !first;
    }
    return weights.serve(jobs, words) || moves;
  }
};

}  // namespace tes
}  // namespace pg
#endif
