// What every TES core agrees on: ADC codes, flags, and the beats that make a verdict.
#ifndef PG_TES_RECORD_HPP
#define PG_TES_RECORD_HPP
#include "../base.hpp"

namespace pg {
namespace tes {

typedef ap_uint<16> code_t;  // offset binary, so that codes of either signedness compare alike
typedef ap_uint<15> length_t;
typedef ap_uint<10> channel_t;
typedef ap_axiu<16, 0, 0, 0> sample_t;

// Bits of a result's `flags`.
enum { TOO_SHORT, TOO_LONG, FLAT, CLIPPED, AUTO, UNLOADED = 6, CROWDED, FLAG_BITS };
typedef ap_uint<FLAG_BITS> flags_t;

// A whole record, one on a tail, two short windows with height filters of their own, and none.
enum { WHOLE, ON_A_TAIL, FIRST_SHORT, SHORT_GRADES = 2, NO_ROOM = FIRST_SHORT + SHORT_GRADES };
typedef ap_uint<3> grade_t;
inline bool is_short(grade_t grade) { return grade >= FIRST_SHORT && grade < NO_ROOM; }

// The least and the greatest code of a record so far.
struct extremes {
  code_t least = 0, greatest = 0;

  void include(code_t code, bool first) {
#pragma HLS INLINE
    least = first ? code : known<code_t>(smaller(code, least));
    greatest = first ? code : known<code_t>(larger(code, greatest));
  }
  code_t span() const {
#pragma HLS INLINE
    return greatest - least;
  }
  flags_t flags(code_t low_rail, code_t high_rail, code_t flat_span) const {
#pragma HLS INLINE
    const bool clipped = least <= low_rail || greatest >= high_rail;
    return int(span() <= flat_span) << FLAT | int(clipped) << CLIPPED;
  }
};

enum { NO_REASON, SECOND_PULSE, TAIL, RISING_EDGE, OTHER };

// One beat a record for the verdict.
struct header {
  typedef ap_uint<47> note_t;  // an array's frame number, or else the threshold in force
  typedef ap_uint<AUTO + 1> own_flags_t;
  typedef ap_uint<63> beat_t;
  beat_t bits;
  static beat_t pack(own_flags_t flags, bool negative, channel_t channel, note_t note) {
#pragma HLS INLINE
    return concat(concat(flags, ap_uint<1>(negative)), concat(channel, note));
  }
  own_flags_t flags() const { return bits >> 58; }
  bool whole() const { return !bits[58 + TOO_SHORT] && !bits[58 + TOO_LONG]; }
  bool negative() const { return bits[57]; }
  channel_t channel() const { return bits >> note_t::width; }
  note_t note() const { return bits; }
};

// What a channel's constants say of a record.
struct limit {
  typedef ap_uint<25> beat_t;
  beat_t bits;
  static beat_t pack(grade_t grade, bool unloaded, bool judged, ap_uint<20> threshold) {
#pragma HLS INLINE
    return concat(concat(grade, concat(ap_uint<1>(unloaded), ap_uint<1>(judged))), threshold);
  }
  grade_t grade() const { return bits >> 22; }
  bool unloaded() const { return bits[21]; }
  bool judged() const { return bits[20]; }
  ap_uint<20> threshold() const { return bits; }
};

// The strongest sign of a fault. A score alone is one with no reason.
struct finding {
  typedef ap_uint<35> beat_t;
  beat_t bits;
  static beat_t pack(ap_uint<3> reason, ap_uint<32> score) {
#pragma HLS INLINE
    return concat(reason, score);
  }
  ap_uint<3> reason() const { return bits >> 32; }
  ap_uint<32> score() const { return bits; }
};

}  // namespace tes
}  // namespace pg
#endif
