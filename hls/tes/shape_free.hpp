// The tests that need no shape: a single pulse rises once, falls once and ends on its baseline.
//
// It finds the deepest valley in the record, the deepest in its rising slope, and a step that stays.
// The worst of them, less a share of the pulse's top, is the score.
// In:   64 levels above the baseline; a ripple.
// Out:  a finding.
// Rate: a block a clock. Cost: 3 multipliers.
// C:    slope_factor(block), with 7 bits of fraction; LATE, a block before the last.
#ifndef PG_TES_SHAPE_FREE_HPP
#define PG_TES_SHAPE_FREE_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

// The deepest dip between two higher values so far.
template <class T> struct valley {
  typedef ap_uint<T::width> depth_t;
  T top = 0, trough = 0;  // the trough is the lowest since the top
  depth_t depth = 0;

  void include(T x, bool first) {
#pragma HLS INLINE
    const bool higher = first || x >= top;
    const ap_int<T::width + 1> rise = (higher ? top : x) - trough;
    trough = higher || x < trough ? x : trough;
    top = higher ? x : top;
    depth = first ? depth_t(0) : rise > to_signed(depth) ? depth_t(rise) : depth;
  }
};

template <class C> struct shape_free {
  typedef ap_int<level_t::width + 4> fault_t;
  cycle<BLOCKS> block;
  valley<level_t> levels;
  valley<ap_int<level_t::width + 2> > slopes;
  level_t previous = 0, late = 0;
  bool first = true;

  bool step(hls::stream<level_t>& in, hls::stream<ripple::beat_t>& ripples,
            hls::stream<finding::beat_t>& findings) {
#pragma HLS INLINE
    if (in.empty() || (block.last() && ripples.empty())) return false;
    const level_t level = in.read();
    const ap_uint<level_t::width> up = level > previous ? ap_uint<22>(level - previous) : ap_uint<22>(0);
    levels.include(level, first);
    slopes.include(up * C::slope_factor(block.index) >> 7, first);
    if (block.index == C::LATE) late = level;
    previous = level;
    first = block.advance();
    if (first) findings.write(worst(level, ripple{ripples.read()}));
    return true;
  }

  static fault_t magnitude(fault_t x) {
#pragma HLS INLINE
    return x < 0 ? fault_t(0 - x) : x;
  }
  finding::beat_t worst(level_t end, ripple allowed) const {
#pragma HLS INLINE
    const fault_t second = levels.depth, steeper = slopes.depth - (slopes.top >> 3);
    const fault_t flat = magnitude(end) - shl<2>(magnitude(late - end));
    const fault_t under_top = (levels.top >> 1) - end, stays = flat < under_top ? flat : under_top;
    const fault_t rises = second >= steeper ? second : steeper, most = rises >= stays ? rises : stays;
    const ap_uint<3> reason = rises < stays ? OTHER : second >= steeper ? SECOND_PULSE : RISING_EDGE;
    const ap_uint<level_t::width - 1> top = saturate<ap_uint<level_t::width - 1> >(levels.top);
    const ap_uint<24> excess = saturate<ap_uint<24> >(most - (top * allowed.share() >> 9));
    return finding::pack(reason, in_sigmas(shl<7>(excess), allowed.gain()));
  }
};

}  // namespace tes
}  // namespace pg
#endif
