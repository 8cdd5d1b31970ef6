// Closes a recurrent layer's loop: gives each time step the state that an earlier one made.
//
// In:   `pace`, the layer's input, PACE_BEATS for a time step, whose values are not used; and
//       `made`, the cell's new state, BEATS for a time step.
// Out:  the old state, BEATS for a time step. It is zero for the first FIRST of them.
// Rate: a beat a clock. Each state has to come round the loop before it is needed again.
// C:    a_t and b_t, the beats of the two inputs; PACE_BEATS, BEATS; FIRST, the channels that are
//       interleaved; STEPS of an item, or 0 for an endless stream, whose state waits in `made`.
#ifndef PG_CARRY_HPP
#define PG_CARRY_HPP
#include "padded_cycle.hpp"

namespace pg {

template <class C> struct carry {
  typedef typename C::b_t state_t;
  static const int LONGER = larger(C::PACE_BEATS, C::BEATS);
  static_assert(C::STEPS == 0 || C::FIRST == 1, "only an endless stream is interleaved");

  padded_cycle<0, C::PACE_BEATS, LONGER - C::PACE_BEATS> pace_beat;
  padded_cycle<0, C::BEATS, LONGER - C::BEATS> state_beat;
  cycle<C::FIRST> channel;
  cycle<C::STEPS + 1> time;  // an item has one more, which discards its last state
  bool fresh = true;

  bool step(hls::stream<typename C::a_t>& pace, hls::stream<state_t>& made,
            hls::stream<state_t>& out) {
#pragma HLS INLINE
    const bool ending = C::STEPS > 0 && time.last();
    const bool paces = pace_beat.inside() && !ending, takes = state_beat.inside() && !fresh;
    if ((paces && pace.empty()) || (takes && made.empty())) return false;
    if (paces) pace.read();
    const state_t state = takes ? made.read() : state_t(0);
    if (state_beat.inside() && !ending) out.write(state);
    pace_beat.advance();
    if (state_beat.advance() && channel.advance()) {
      time.advance();
      fresh = ending;
    }
    return true;
  }
};

}  // namespace pg
#endif
