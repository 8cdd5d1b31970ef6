// Brings each filter's answer to sigmas, by a gain for the pulse's segment, and finds the largest.
//
// A gain is (16 + its low four bits) / 2^(9 + its high four). Each fault with a name adds to a
// record, so the reason for a negative answer is OTHER.
// In:   FILTERS answers; a segment; jobs; the words of loads.
// Out:  a finding.
// Rate: an answer a clock. Cost: a RAM of SEGMENTS x FILTERS bytes a channel, 1 multiplier.
// C:    CHANNELS; FILTERS, a multiple of 8; reason(filter).
#ifndef PG_TES_PEAK_HPP
#define PG_TES_PEAK_HPP
#include "weight_store.hpp"

namespace pg {
namespace tes {

template <class C> struct peak {
  static_assert(C::FILTERS % 8 == 0, "a word holds the gains of 8 filters");
  static const int ROW_WORDS = C::FILTERS / 8;

  weight_store<C::CHANNELS, SEGMENTS * ROW_WORDS> store;
  cycle<C::FILTERS> filter;
  segment_t segment = 0;
  score_t largest = 0;
  ap_uint<3> reason = 0;
  bool first = true;

  bool step(hls::stream<answer_t>& answers, hls::stream<segment_t>& segments,
            hls::stream<job::beat_t>& jobs, hls::stream<word_t>& words,
            hls::stream<finding::beat_t>& findings) {
#pragma HLS INLINE
    const bool working = store.working;
    const bool takes = working && !answers.empty() && (!first || !segments.empty());
    if (takes) {
      if (first) segment = segments.read();
      weigh(answers.read(), filter.index, first);
      first = filter.advance();
      if (first) findings.write(finding::pack(reason, largest));
      store.working = !first;
    }
    return takes || (!working && store.serve(jobs, words));
  }

  void weigh(answer_t answer, ap_uint<bits_for(C::FILTERS - 1)> place, bool begins) {
#pragma HLS INLINE
    const word_t gains = store.read(0, segment * ap_uint<4>(ROW_WORDS) + (place >> 3));
    const ap_uint<8> gain = gains >> shl<3>(ap_uint<3>(place));
    const ap_uint<answer_t::width> strength = answer < 0 ? answer_t(0 - answer) : answer;
    const ap_uint<24> shifted = saturate<ap_uint<24> >(strength >> ap_uint<4>(gain >> 4));
    const score_t sigmas = shifted * concat(ap_uint<1>(1), ap_uint<4>(gain)) >> 6;
    const ap_uint<3> own = answer < 0 ? ap_uint<3>(OTHER) : ap_uint<3>(C::reason(place));
    if (begins || sigmas > largest) {
      largest = sigmas;
      reason = own;
    }
  }

  // The emulator weighs all but the first and the last answer in a plain loop.
  int plain_steps() const { return first ? 0 : C::FILTERS - 1 - filter.index.to_int(); }
  static bool is_plain(answer_t) { return true; }
  template <class... Streams> void plain_run(const answer_t* answers, int count, Streams&...) {
    for (int at = 0; at < count; ++at) weigh(answers[at], filter.index + at, false);
    skip(filter, count);
  }
};

}  // namespace tes
}  // namespace pg
#endif
