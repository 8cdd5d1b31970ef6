// Makes a record look like that of a lone pulse, and applies a short grade's height filter.
//
// The earlier pulses' tail is taken away. Blocks before the window become the baseline, and each
// one after it a cubic in the window's last block. A whole record passes as it is.
// In:   64 means; a tail; a window; jobs; the words of loads, one for each block of each short grade:
//       its weight if it is in the window, and else its cubic.
// Out:  the first mean; twice, the 64 means less that; and the filter's output with the grade.
// Rate: a mean a clock. Cost: a RAM of 128 x 36 bits a channel, 5 multipliers.
// C:    CHANNELS; delay(block), from where the tail was measured, in 2^-15 records; power(x), which is
//       2^(15 - x / 1024).
#ifndef PG_TES_MENDER_HPP
#define PG_TES_MENDER_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

template <class C> struct mender {
  static const int FRACTION = 15, MOST_DOUBLINGS = 4, MOST_HALVINGS = 20;
  typedef ap_uint<36> row_t;
  typedef ap_int<3 + FRACTION> factor_t;
  typedef ap_int<level_t::width + factor_t::width + 6> sum_t;

  banked_table<row_t, SHORT_GRADES * BLOCKS, C::CHANNELS> rows;
  cycle<BLOCKS> block;
  bool first = true;
  tail::beat_t under = 0;
  window::beat_t seen = 0;
  level_t last = 0;
  sum_t sum = 0;

  bool step(hls::stream<mean_t>& means, hls::stream<tail::beat_t>& tails,
            hls::stream<window::beat_t>& windows, hls::stream<job::beat_t>& jobs,
            hls::stream<load_word_t>& words, hls::stream<mean_t>& first_means,
            hls::stream<level_t>& levels, hls::stream<level_t>& held_levels,
            hls::stream<graded::beat_t>& heights) {
#pragma HLS INLINE
    const bool planned = !first || (!tails.empty() && !windows.empty());
    const bool takes = rows.order.working && !means.empty() && planned;
    if (takes) {
      if (first) {
        under = tails.read();
        seen = windows.read();
        first_means.write(tail{under}.baseline());
      }
      const level_t level = mend(means.read(), block.index);
      levels.write(level);
      held_levels.write(level);
      first = block.advance();
      if (first) heights.write(graded::pack(window{seen}.grade(), saturate<measure_t>(rounded<FRACTION>(sum))));
      rows.order.working = !first;
    }
    return rows.serve(jobs, words) || takes;
  }

  level_t mend(mean_t mean, ap_uint<6> at) {
#pragma HLS INLINE
    const window own{seen};
    const bool inside = at < own.stop(), filtered = is_short(own.grade());
    level_t level = 0;
    if (inside && at >= own.first()) level = saturate<level_t>(mean - tail{under}.baseline() - tail_at(at));
    if (inside) last = level;
    ap_int<level_t::width + factor_t::width> product = 0;
    if (filtered) {
      const row_t row = rows.read(concat(ap_uint<1>(own.grade() - FIRST_SHORT), at));
      product = last * (inside ? factor_t(row) : cubic(row));
    }
    sum = (at == 0 ? sum_t(0) : sum) + apart(inside ? product : decltype(product)(0));
    return inside ? level : saturate<level_t>(rounded<FRACTION>(product));
  }

  ap_int<level_t::width + MOST_DOUBLINGS + 2> tail_at(ap_uint<6> at) const {
#pragma HLS INLINE
    const tail own{under};
    if (!in_hardware && own.level() == 0) return 0;
    const auto halvings = rounded<13>(own.rate() * ap_int<16>(C::delay(at))) + (MOST_DOUBLINGS << 10);
    const ap_uint<15> power = clamp<ap_uint<15>, 0, (MOST_DOUBLINGS + MOST_HALVINGS) << 10>(halvings);
    const ap_uint<16> mantissa = C::power(ap_uint<10>(power));
    return rounded<FRACTION - MOST_DOUBLINGS>(own.level() * mantissa >> ap_uint<5>(power >> 10));
  }

  // A block over the last one. The three terms have 14, 12 and 10 bits, with 12, 9 and 8 of fraction.
  factor_t cubic(row_t row) const {
#pragma HLS INLINE
    const ap_uint<16> x = saturate<ap_uint<16> >(shl<FRACTION - MEAN_FRACTION>(last) >> window{seen}.scale());
    const ap_int<19> inner = shl<6>(ap_int<12>(row >> 14)) + rounded<8>(ap_int<10>(row >> 26) * x);
    return saturate<factor_t>(shl<3>(ap_int<14>(row)) + rounded<FRACTION>(inner * x));
  }

#ifdef PG_NATIVE
  // The emulator takes a record's middle in a loop of its own.
  long long burst(long long most, hls::stream<mean_t>& means, hls::stream<tail::beat_t>&,
                  hls::stream<window::beat_t>&, hls::stream<job::beat_t>&, hls::stream<load_word_t>&,
                  hls::stream<mean_t>&, hls::stream<level_t>& levels, hls::stream<level_t>& held_levels,
                  hls::stream<graded::beat_t>&) {
    const int from = block.index, count = smaller(smaller(means.end - means.next, most), BLOCKS - 1 - from);
    if (first) return 0;
    if (window{seen}.grade() == WHOLE) {
      const mean_t baseline = tail{under}.baseline();
      for (int at = 0; at < count; ++at) *levels.next++ = *held_levels.next++ = *means.next++ - baseline;
    } else {
      for (int at = from; at < from + count; ++at) *levels.next++ = *held_levels.next++ = mend(*means.next++, at);
    }
    skip(block, count);
    return count;
  }
#endif
};

}  // namespace tes
}  // namespace pg
#endif
