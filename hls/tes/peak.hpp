// Brings each filter's answer to sigmas, by a gain for the pulse's segment, and finds the largest.
//
// Each fault with a name adds to a record, so the reason for a negative answer is OTHER.
// A grade widens each reason's limits by half an octave for each step of its widening.
// In:   FILTERS answers; a segment; the grade's widening; jobs; the words of loads, each with 8 gains.
// Out:  a finding.
// Rate: an answer a clock. Cost: a RAM of SEGMENTS x FILTERS bytes a channel, 1 multiplier.
// C:    answer_t; CHANNELS; FILTERS, a multiple of 8; reason(filter).
#ifndef PG_TES_PEAK_HPP
#define PG_TES_PEAK_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

template <class C> struct peak {
  static_assert(C::FILTERS % 8 == 0, "a word holds the gains of 8 filters");
  static const int ROW_WORDS = C::FILTERS / 8;
  typedef typename C::answer_t answer_t;

  // Words so wide go into UltraRAM, where a part has it.
  banked_table<ap_uint<64>, SEGMENTS * ROW_WORDS, C::CHANNELS> gains;
  cycle<C::FILTERS> filter;
  segment_t segment = 0;
  widening_t widening = 0;
  ap_uint<23> largest = 0;
  ap_uint<3> reason = 0;
  bool first = true;

  bool step(hls::stream<answer_t>& answers, hls::stream<segment_t>& segments,
            hls::stream<widening_t>& widenings, hls::stream<job::beat_t>& jobs,
            hls::stream<load_word_t>& words, hls::stream<finding::beat_t>& findings) {
#pragma HLS INLINE
    const bool known = !first || (!segments.empty() && !widenings.empty());
    const bool takes = gains.order.working && !answers.empty() && known;
    if (takes) {
      if (first) {
        segment = segments.read();
        widening = widenings.read();
      }
      weigh(answers.read(), filter.index, first);
      first = filter.advance();
      if (first) findings.write(finding::pack(reason, largest));
      gains.order.working = !first;
    }
    return gains.serve(jobs, words) || takes;
  }

  void weigh(answer_t answer, ap_uint<bits_for(C::FILTERS - 1)> place, bool begins) {
#pragma HLS INLINE
    const ap_uint<64> eight = gains.read(segment * ap_uint<4>(ROW_WORDS) + (place >> 3));
    const ap_uint<answer_t::width> strength = answer < 0 ? answer_t(0 - answer) : answer;
    const ap_uint<23> plain = in_sigmas(strength, eight >> shl<3>(ap_uint<3>(place)));
    const ap_uint<4> steps = widening >> shl<2>(ap_uint<2>(C::reason(place) - SECOND_PULSE));
    const ap_uint<23> sigmas = (steps[0] ? ap_uint<23>(plain - (plain >> 2)) : plain) >> (steps >> 1);
    const ap_uint<3> own = answer < 0 ? ap_uint<3>(OTHER) : ap_uint<3>(C::reason(place));
    if (begins || sigmas > largest) {
      largest = sigmas;
      reason = own;
    }
  }
};

}  // namespace tes
}  // namespace pg
#endif
