// Numbers the records, tags each one, and makes its packet.
//
// A flagged record is bad, has the highest score and the reason OTHER. One that is not whole has
// zeros for its figures.
// In:   a header for every record; a limit, a finding and five figures for every whole one.
// Out:  record, score, good, flags, reason, height, arrival, baseline, pre-trigger delta and mean
//       square; for an array also channel and frame, in two beats. A credit for each whole record.
// Rate: 2 clocks more than the packet has beats. Cost: no multiplier.
// C:    ARRAY, whose thresholds come with the weights; OFFSET, 0x8000 for signed codes.
#ifndef PG_TES_VERDICT_HPP
#define PG_TES_VERDICT_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

template <class C> struct verdict {
  enum { NUMBER, SCORE, GOOD, FLAGS, REASON, HEIGHT, ARRIVAL, BASELINE, DELTA, POWER };
  enum { CHANNEL = POWER + 1, FRAME_LOW, FRAME_HIGH };
  typedef ap_uint<32> beat_t;

  header::beat_t record = 0;
  limit::beat_t limited = 0;
  finding::beat_t found = 0;
  cycle<1 + (C::ARRAY ? int(FRAME_HIGH) : int(POWER))> field;
  beat_t number = 0, good_records = 0;
  bool idle = true, judging = false, on_figures = false;

  bool step(hls::stream<header::beat_t>& headers, hls::stream<limit::beat_t>& limits,
            hls::stream<finding::beat_t>& findings, hls::stream<ap_int<32> >& figures,
            hls::stream<beat_t>& packets, hls::stream<ap_uint<1> >& credits, beat_t& records_good) {
#pragma HLS INLINE
    const bool whole = header{record}.whole();
    const bool loads = idle && !headers.empty();
    const bool judges = judging && (!whole || (!limits.empty() && !findings.empty()));
    const bool sends = !idle && !judging && (!on_figures || !figures.empty());
    if (sends) {
      ap_int<32> figure = 0;
      if (on_figures) figure = figures.read();
      const int now = field.index;
      packets.write(beat(now, figure));
      if (now == GOOD) good_records += good();
      on_figures = whole && now >= HEIGHT - 1 && now < POWER;
      idle = field.advance();
      number += idle;
    }
    if (judges) {
      if (whole) {
        limited = limits.read();
        found = findings.read();
        credits.write(1);
      }
      judging = false;
    }
    if (loads) {
      record = headers.read();
      idle = false;
      judging = true;
    }
    records_good = good_records;
    return loads || judges || sends;
  }

  flags_t flags() const {
#pragma HLS INLINE
    const header own{record};
    const limit said{limited};
    const bool beyond = own.flags() == 0 && said.out_of_range();
    return own.flags() | int(beyond) << OUT_OF_RANGE | int(C::ARRAY && said.unloaded()) << UNLOADED;
  }

  bool good() const {
#pragma HLS INLINE
    const beat_t threshold = C::ARRAY ? beat_t(limit{limited}.threshold()) : beat_t(record);
    return flags() == 0 && finding{found}.score() <= threshold;
  }

  beat_t beat(int now, ap_int<32> figure) const {
#pragma HLS INLINE
    const header own{record};
    const bool flagged = flags() != 0, mirrored = own.whole() && own.negative();
    const ap_int<32> opposite = (now == BASELINE ? 0xffff << MEAN_FRACTION : 0) - figure;
    const ap_int<32> as_digitized = mirrored ? opposite : figure;
    beat_t value = figure;
    if (now == NUMBER) value = number;
    if (now == SCORE) value = flagged ? beat_t(0xffffffffu) : beat_t(finding{found}.score());
    if (now == GOOD) value = good();
    if (now == FLAGS) value = flags();
    if (now == REASON && !good()) value = flagged ? ap_uint<3>(OTHER) : finding{found}.reason();
    if (now == BASELINE && own.whole()) value = as_digitized - (C::OFFSET << MEAN_FRACTION);
    if (now == DELTA) value = as_digitized;
    if (now == CHANNEL) value = own.channel();
    if (now == FRAME_LOW) value = own.note();
    if (now == FRAME_HIGH) value = own.note() >> 32;
    return value;
  }
};

}  // namespace tes
}  // namespace pg
#endif
