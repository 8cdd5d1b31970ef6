// Adds up the weights in each bin, and their squares, which are the bin's variance.
//
// In:   a `tick` a beat.
// Out:  after a frame's last beat, every bin as a `tallied`.
// Rate: a tick a clock, on any bins. Read-out takes a clock a bin, and ticks must wait meanwhile
//       in their stream. After reset the bins are swept clear in the same way.
// Cost: a RAM of Bins x 63 bits and one multiplier; with no Squares, half of that RAM.
#ifndef PG_GAMMA_TALLY_HPP
#define PG_GAMMA_TALLY_HPP
#include "beats.hpp"

namespace pg {

// A bin's sums as they leave: held at 2^30, so that they do not depend on the order of the ticks.
template <class Sum, class Squares> tallied limited(Sum sum, Squares squares) {
#pragma HLS INLINE
  return {clamp<counts_t, -(1 << 30), (1 << 30)>(sum), clamp<variance_t, 0, (1 << 30)>(squares)};
}

template <int Bins, bool Squares> struct tally {
  typedef ap_uint<Squares ? tallied::beat_t::width : counts_t::width> cell_t;

  forwarding_ram<cell_t, Bins> cells;
  cycle<Bins> sweep;
  bool sweeping = true, cleared = false;
  tick waiting = {0, 0, false, false};  // read in the step before, which keeps the loops short

  bool step(hls::stream<tick::beat_t>& in, hls::stream<cell_t>& out) {
#pragma HLS INLINE
    const tick counted = waiting;
    const bool takes = !sweeping && !counted.last && !in.empty();
    if (!sweeping && !takes && !counted.present && !counted.last) return false;
    waiting.present = waiting.last = false;
    if (takes) waiting = tick::unpack(in.read());

    const ap_uint<bits_for(Bins - 1)> bin = counted.bin, address = sweeping ? sweep.index : bin;
    if (sweeping || counted.present) {
      const cell_t cell = cells.read(address);
      const tallied old = tallied::unpack(cell);
      const ap_uint<29> square =
          rounded<2 * weight_fraction - variance_fraction>(counted.weight * counted.weight);
      // A sum stops before it can wrap. Only a frame that is flagged for its rate gets so far.
      const bool sum_stays = sweeping | (old.sum[31] != old.sum[30]);
      const bool squares_stay = sweeping | old.squares[30];
      const tallied kept = tallied::unpack(sweeping ? cell_t(0) : cell);
      const tallied raised = {sum_stays ? kept.sum : counts_t(old.sum + counted.weight),
                              squares_stay ? kept.squares : variance_t(old.squares + square)};
      cells.write(address, cell_t(raised.pack()));
      if (sweeping && cleared) out.write(limited(old.sum, old.squares).pack());
    }
    const bool swept = sweeping && sweep.advance();
    cleared = cleared || swept;
    sweeping = counted.last || (sweeping && !swept);
    return true;
  }
};

// Adds up the bins of the tallies T, which have shared a frame's ticks. A beat a clock.
template <class Cell, class Tallies> struct tally_adder;

template <class Cell, int... T> struct tally_adder<Cell, indices<T...> > {
  bool step(each<T, hls::stream<Cell>&>... in, hls::stream<Cell>& out) {
#pragma HLS INLINE
    bool starved = false;
    (void)in_order{(void(starved |= in.empty()), 0)...};
    if (starved) return false;
    const tallied parts[] = {tallied::unpack(in.read())...};
    ap_int<counts_t::width + bits_for(sizeof...(T))> sum = 0, squares = 0;
    (void)in_order{(void(sum += parts[T].sum), void(squares += parts[T].squares), 0)...};
    out.write(limited(sum, squares).pack());
    return true;
  }
};

}  // namespace pg
#endif
