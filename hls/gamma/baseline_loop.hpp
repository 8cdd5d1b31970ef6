// The tracker's feedback: from a block of samples to a better baseline, decay time and noise.
//
// On steady samples y must be zero. Its sign votes the baseline up or down and, weighted by the
// signal's height, the stretch: a regression on least absolute deviations, whose steps shrink as
// evidence grows. A block with hardly a steady sample is lost, and starts a search for the baseline
// in strides that double until they overshoot. The noise is the median of z's negative side.
//
// A block's findings are in use `findings_delay` samples after its end. So a search skips the
// blocks that have not seen its last stride, and steps are larger only where that is stable.
//
// C: lanes; block_shift; least_stride in codes; baseline_fraction, the bits below a vote's step;
//    tail_level, the least height that votes, and evidence_shift, for the least sum of heights;
//    `noise`, the design's, in codes times 2^noise_fraction; offset_slack and stretch_slack, the
//    tracker's own errors, and load_shift, by which the pulses' tails add to the first.
#ifndef PG_GAMMA_BASELINE_LOOP_HPP
#define PG_GAMMA_BASELINE_LOOP_HPP
#include "sample_beats.hpp"

namespace pg {

static const int stretch_fraction = 13;
static const int noise_fraction = 3;
// The loop's pipeline must fit into it: 40 clocks at the most lanes.
static const int findings_delay = 320;

struct findings {
  ap_int<17> offset;   // of the baseline, in codes
  ap_int<13> stretch;  // nearly the decay time's relative change, times 2^stretch_fraction
  ap_uint<20> noise;
  bool shifted, stretched;  // the offset, and the stretch, are more than the tracker's own error
  bool stuck, inverted;     // the tracker has seen such a signal in this frame
  PG_BEAT(findings, offset, stretch, noise, shifted, stretched, stuck, inverted)
};

// A sum that takes no move away from Low..High once it is outside. Its loop holds one adder.
template <long long Low, long long High, long long Start, int MoveBits> struct bounded_sum {
  typedef ap_int<larger(bits_for(High > -Low ? High : -Low) + 1, MoveBits) + 1> sum_t;
  sum_t sum = Start;

  void add(ap_int<MoveBits> move) {
#pragma HLS INLINE
    const sum_t moved = sum + apart(move);
    const bool stays = apart(bool(move < 0)) ? sum < Low : sum > High;
    sum = stays ? sum : moved;
  }
  sum_t value() const {
#pragma HLS INLINE
    return clamp<sum_t, Low, High>(sum);
  }
};

template <class C> struct baseline_loop {
  static const int N = C::lanes, block = 1 << C::block_shift;
  static const int stale_blocks = (findings_delay + block / 2 - 1) / block;
  static const int gears = 8;  // halvings of the stretch's step
  static const int fine = 12;  // bits of the stretch that are kept below those in use
  static const int most_stretch = 3 << (stretch_fraction + fine - 3);
  static const int most_turn = most_stretch / 4;
  static const int reach = C::noise / 4 + 1;  // of one sample's vote on the noise
  static const long long most_offset = 65535LL << C::baseline_fraction;
  static const long long usual_noise = 1LL * C::noise * block;
  static_assert(C::noise >= 1 && C::noise < (1 << 17), "the noise must leave room to grow");

  typedef ap_uint<17> height_t;
  typedef ap_uint<bits_for(8 * C::noise)> noise_t;
  typedef ap_uint<C::block_shift + height_t::width> heights_t;
  typedef ap_int<bits_for(reach) + 1> nudge_t;
  typedef ap_int<larger(17 + C::baseline_fraction, C::block_shift + 4)> move_t;
  typedef ap_int<bits_for(most_turn) + 1> turn_t;
  typedef ap_uint<larger(C::evidence_shift + gears, heights_t::width) + 1> evidence_t;

  // One block's votes.
  ap_int<C::block_shift + 2> balance = 0;
  ap_int<heights_t::width + 1> tilt = 0;
  heights_t heights = 0;
  ap_int<C::block_shift + nudge_t::width> roughness = 0;
  ap_uint<C::block_shift> steady_samples = 0, sunken_samples = 0;

  // What the frame's blocks add up to.
  bool lost = false, falling = false, searched = false;
  ap_uint<bits_for(stale_blocks)> waiting = 0;
  ap_uint<16> stride = C::least_stride;
  ap_uint<8> settled_blocks = 0;
  evidence_t evidence = 0;
  ap_int<heights_t::width + 6> load = 0;  // sixteen times a running mean of `heights`
  ap_int<heights_t::width + 2> load_change = 0;
  bounded_sum<-most_offset, most_offset, 0, move_t::width> baseline;
  bounded_sum<-most_stretch, most_stretch, 0, turn_t::width> stretch;
  bounded_sum<0, 8 * usual_noise, usual_noise, C::block_shift + nudge_t::width> noise;

  // A sample is `sunken` if y is below minus its threshold, and `settled` if the one before it was
  // steady and past any pulse's rise. A search looks only at a block's `late` half.
  void vote(const lanes<level_t, N>& y, const lanes<ap_int<19>, N>& z,
            const lanes<height_t, N>& height, noise_t noise_in_use, flags<N> steady,
            flags<N> settled, flags<N> sunken, bool late) {
#pragma HLS INLINE
    const ap_int<1> zero = 0;
    const flags<N> up = steady & settled & (y > zero), down = steady & settled & (y < zero);
    const flags<N> weighs = (up | down) & (height > height_t(C::tail_level));
    typedef ap_uint<height_t::width + bits_for(N - 1)> weight_t;
    const weight_t lift = sum<weight_t>(without<height_t, N>(~(weighs & up), height));
    const weight_t drop = sum<weight_t>(without<height_t, N>(~(weighs & down), height));
    accumulate(balance, count<N>(up) - count<N>(down));
    accumulate(tilt, lift - drop);
    accumulate(heights, known<weight_t>(lift + drop));
    accumulate(steady_samples, count<N>(steady & everywhere<N>(late)));
    accumulate(sunken_samples, count<N>(sunken & everywhere<N>(late)));

    const auto depth = known<ap_int<19 + noise_fraction> >(z) * ap_int<5>(-(1 << noise_fraction));
    const lanes<nudge_t, N> nudges = clamp<nudge_t, -reach, reach>(depth - noise_in_use);
    typedef ap_int<nudge_t::width + bits_for(N - 1)> nudges_t;
    accumulate(roughness, sum<nudges_t>(without<nudge_t, N>(~(settled & (z < zero)), nudges)));
  }

  void conclude() {
#pragma HLS INLINE
    const bool fresh = waiting == 0, sparse = steady_samples < block / 32;
    const bool searches = fresh && sparse, follows = fresh && !sparse;
    const bool falls = sunken_samples > block / 8;
    waiting = searches ? stale_blocks : waiting.to_int() - !fresh;
    if (fresh) {
      const ap_uint<16> longer = stride[15] ? stride : ap_uint<16>(stride << 1);
      const ap_uint<16> shorter = stride != C::least_stride ? ap_uint<16>(stride >> 1) : stride;
      stride = sparse && lost && falls == falling ? longer : shorter;
      lost = sparse;
      falling = falls;
    }

    const int few = block >> stale_blocks;  // such votes could be four times as strong
    const bool early = apart(ap_uint<1>(settled_blocks >> 7)) == 0;
    const move_t leap = shl<C::baseline_fraction>(stride), votes = balance;
    const move_t step = falls || (early && steady_samples <= few) ? votes << 2
                        : early && steady_samples <= 3 * few / 2  ? votes << 1
                                                                  : votes;
    baseline.add(follows ? step : !searches ? move_t(0) : falls ? move_t(-leap) : leap);

    // What a search leaves of an offset must not be taken for a change of the decay time.
    const bool turns = follows && !(searched && settled_blocks < 32);
    searched = searched || searches;
    const ap_uint<8> older = apart(ap_uint<8>(settled_blocks + 1));
    settled_blocks = searches ? ap_uint<8>(0) : follows && early ? older : settled_blocks;
    const bool ample = (evidence >> (C::evidence_shift + gears)) != 0;
    const evidence_t more = evidence + heights;
    evidence = searches ? evidence_t(0) : ample || !turns ? evidence : more;
    // A sixteenth of the mean vote.
    const auto steepest = shl<stretch_fraction + fine - 4>(tilt) >> C::evidence_shift;
    auto turn = steepest;
    for (int gear = 1; gear <= gears; ++gear) {
#pragma HLS UNROLL
      if ((evidence >> (C::evidence_shift + gear)) != 0) turn = steepest >> gear;
    }
    stretch.add(turns ? clamp<turn_t, -most_turn, most_turn>(turn) : turn_t(0));
    noise.add(roughness);
    const ap_int<heights_t::width + 2> change = heights - (load >> 4);
    load += load_change;  // a block late, which leaves one adder in the loop
    load_change = change;

    balance = 0;
    tilt = 0;
    heights = 0;
    roughness = 0;
    steady_samples = sunken_samples = 0;
  }

  findings found() const {
#pragma HLS INLINE
    const ap_int<17> offset = rounded<C::baseline_fraction>(baseline.value());
    const ap_int<13> turned = stretch.value() >> fine;
    const ap_int<18> slack = saturate<ap_int<18> >((load >> C::load_shift) + C::offset_slack);
    return {offset, turned, ap_uint<20>(noise.value() >> C::block_shift),
            offset > slack || offset < -slack,
            turned > C::stretch_slack || turned < -C::stretch_slack, false, false};
  }
};

}  // namespace pg
#endif
