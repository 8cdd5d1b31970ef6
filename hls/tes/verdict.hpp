// Numbers the records, tags each one, and makes its packet.
//
// A flagged record is bad, has the highest score and the reason OTHER. One that is not whole has
// zeros for its figures, as has one for which no grade has room. That one is flagged CROWDED, with
// the reason SECOND_PULSE. So is a mended one of a size that the VAE does not know.
// In:   a header for every record. For every whole one: a limit, the VAE's finding, that of the
//       tests that need no shape if it is not judged, four figures and a mean square. From the
//       dense network, only a score.
// Out:  record, score, good and flags. But for the dense network, then reason, height, arrival,
//       baseline, pre-trigger delta, mean square, judged and grade, and a credit for each whole record.
//       For an array also channel and frame, in two beats.
// Rate: 3 clocks more than the packet has beats. Cost: no multiplier.
// C:    BEATS of a packet; OFFSET, the code for 0 in the baseline's format, and MIRROR, the greatest.
#ifndef PG_TES_VERDICT_HPP
#define PG_TES_VERDICT_HPP
#include "record.hpp"

namespace pg {
namespace tes {

template <class C> struct verdict {
  enum { NUMBER, SCORE, GOOD, FLAGS, REASON, HEIGHT, ARRIVAL, BASELINE, DELTA, POWER, JUDGED };
  enum { GRADE = JUDGED + 1, CHANNEL, FRAME_LOW, FRAME_HIGH };
  static const bool ARRAY = C::BEATS > CHANNEL;  // whose thresholds come with the weights
  typedef ap_uint<32> beat_t;

  header::beat_t record = 0;
  limit::beat_t limited = 0;
  finding::beat_t found = 0;
  cycle<C::BEATS> field;
  beat_t number = 0, good_records = 0;
  bool idle = true, judging = false, on_shape_free = false, sending = false;
  bool on_figures = false, on_power = false;

  bool step(hls::stream<header::beat_t>& headers, hls::stream<limit::beat_t>& limits,
            hls::stream<finding::beat_t>& findings, hls::stream<finding::beat_t>& shape_free,
            hls::stream<ap_int<32> >& figures, hls::stream<ap_uint<31> >& powers,
            hls::stream<beat_t>& packets, hls::stream<ap_uint<1> >& credits, beat_t& records_good) {
#pragma HLS INLINE
    const bool whole = header{record}.whole(), judged = limit{limited}.judged(), takes = idle;
    const bool judges = judging && (!whole || (!limits.empty() && !findings.empty()));
    const bool settles = on_shape_free && (!whole || judged || !shape_free.empty());
    const bool sends = sending && (!on_figures || !figures.empty()) && (!on_power || !powers.empty());
    if (sends) {
      ap_int<32> figure = 0;
      if (on_figures) figure = figures.read();
      if (on_power) figure = powers.read();
      on_figures = whole && field.index >= HEIGHT - 1 && field.index < DELTA;
      on_power = whole && field.index == DELTA;
      send(grade() == NO_ROOM ? ap_int<32>(0) : figure, packets);
    }
    if (settles) {
      if (whole && !judged) found = shape_free.read();
      on_shape_free = false;
      sending = true;
    }
    if (judges) {
      if (whole) {
        limited = limits.read();
        found = findings.read();
        credits.write(1);
      }
      judging = false;
      on_shape_free = true;
    }
    records_good = good_records;
    return (takes && take(headers)) || judges || settles || sends;
  }

  bool step(hls::stream<header::beat_t>& headers, hls::stream<beat_t>& scores,
            hls::stream<beat_t>& packets, beat_t& records_good) {
#pragma HLS INLINE
    const bool whole = header{record}.whole(), takes = idle, sends = sending;
    const bool judges = judging && (!whole || !scores.empty());
    if (sends) send(0, packets);
    if (judges) {
      if (whole) found = scores.read();
      judging = false;
      sending = true;
    }
    records_good = good_records;
    return (takes && take(headers)) || judges || sends;
  }

  bool take(hls::stream<header::beat_t>& headers) {
#pragma HLS INLINE
    if (headers.empty()) return false;
    record = headers.read();
    idle = false;
    return judging = true;
  }

  void send(ap_int<32> figure, hls::stream<beat_t>& packets) {
#pragma HLS INLINE
    packets.write(beat(field.index, figure));
    if (field.index == GOOD) good_records += good();
    idle = field.advance();
    sending = !idle;
    number += idle;
  }

  flags_t flags() const {
#pragma HLS INLINE
    const int unloaded = ARRAY && limit{limited}.unloaded();
    return flags_t(header{record}.flags()) | flags_t(unloaded << UNLOADED | int(crowded()) << CROWDED);
  }

  grade_t grade() const {
#pragma HLS INLINE
    return header{record}.whole() ? limit{limited}.grade() : grade_t(WHOLE);
  }
  bool crowded() const {
#pragma HLS INLINE
    return grade() == NO_ROOM || (grade() != WHOLE && !limit{limited}.judged());
  }

  bool good() const {
#pragma HLS INLINE
    const beat_t threshold = ARRAY ? beat_t(limit{limited}.threshold()) : beat_t(record);
    return flags() == 0 && finding{found}.score() <= threshold;
  }

  beat_t beat(int now, ap_int<32> figure) const {
#pragma HLS INLINE
    const header own{record};
    const bool flagged = flags() != 0, measured = own.whole() && grade() != NO_ROOM;
    const bool mirrored = measured && own.negative();
    const ap_int<32> opposite = (now == BASELINE ? C::MIRROR : 0) - figure;
    const ap_int<32> as_digitized = mirrored ? opposite : figure;
    beat_t value = figure;
    if (now == NUMBER) value = number;
    if (now == SCORE) value = flagged ? beat_t(0xffffffffu) : finding{found}.score();
    if (now == GOOD) value = good();
    if (now == FLAGS) value = flags();
    if (now == REASON && !good()) value = flagged ? ap_uint<3>(OTHER) : finding{found}.reason();
    if (now == REASON && crowded()) value = SECOND_PULSE;
    if (now == BASELINE && measured) value = as_digitized - C::OFFSET;
    if (now == DELTA) value = as_digitized;
    if (now == JUDGED) value = !flagged && limit{limited}.judged();
    if (now == GRADE) value = grade();
    if (now == CHANNEL) value = own.channel();
    if (now == FRAME_LOW) value = own.note();
    if (now == FRAME_HIGH) value = own.note() >> 32;
    return value;
  }
};

}  // namespace tes
}  // namespace pg
#endif
