// The tracker's feedback: from a block of samples to a better baseline, decay time and noise.
//
// On steady samples y must be zero. Its sign votes the baseline up or down and, weighted by the
// signal's height, the stretch: a regression on least absolute deviations, whose steps shrink as
// evidence grows. A block with hardly a steady sample is lost, and starts a search for the baseline
// in strides that double until they overshoot. The noise is the median of z's negative side.
//
// C: block_shift; least_stride in codes, and baseline_fraction, the bits below a vote's step;
//    tail_level, the least height that votes, and evidence_shift, for the least sum of heights;
//    `noise`, the design's, in codes times 2^noise_fraction; offset_slack and stretch_slack, the
//    tracker's own errors, and load_shift, by which the pulses' tails add to the first.
#ifndef PG_GAMMA_SERVO_HPP
#define PG_GAMMA_SERVO_HPP
#include "beats.hpp"

namespace pg {

static const int stretch_fraction = 13;
static const int noise_fraction = 3;

struct findings {
  typedef ap_uint<52> beat_t;
  ap_int<17> offset;   // of the baseline, in codes
  ap_int<13> stretch;  // nearly the decay time's relative change, times 2^stretch_fraction
  ap_uint<20> noise;
  bool shifted, stretched;  // the offset, and the stretch, are more than the tracker's own error

  beat_t pack() const {
#pragma HLS INLINE
    return concat(concat(ap_uint<2>(shifted | stretched << 1), noise), concat(stretch, offset));
  }
  static findings unpack(beat_t beat) {
#pragma HLS INLINE
    const ap_uint<17> offset = beat.range(16, 0);
    const ap_uint<13> stretch = beat.range(29, 17);
    return {ap_int<17>(offset), ap_int<13>(stretch), beat.range(49, 30), beat[50], beat[51]};
  }
};

// A sum that takes no move away from Low..High once it is outside. Its loop holds one adder.
template <long long Low, long long High, long long Start, int MoveBits> struct bounded_sum {
  typedef ap_int<larger(bits_for(High > -Low ? High : -Low) + 1, MoveBits) + 1> sum_t;
  sum_t sum = Start;

  void add(ap_int<MoveBits> move) {
#pragma HLS INLINE
    const sum_t moved = sum + move;
    const bool stays = ((move < 0) & (sum < Low)) | ((move >= 0) & (sum > High));
    sum = stays ? sum : moved;
  }
  sum_t value() const {
#pragma HLS INLINE
    return clamp<sum_t, Low, High>(sum);
  }
};

template <class C> struct servo {
  static const int block = 1 << C::block_shift;
  static const int gears = 8;  // halvings of the stretch's step
  static const int fine = 12;  // bits of the stretch that are kept below those in use
  static const int most_stretch = 3 << (stretch_fraction + fine - 3);
  static const int most_turn = most_stretch / 4;
  static const int reach = C::noise / 4 + 1;  // of one sample's vote on the noise
  static const long long most_offset = 65535LL << C::baseline_fraction;
  static const long long usual_noise = 1LL * C::noise * block;
  static_assert(C::noise >= 1 && C::noise < (1 << 17), "the noise must leave room to grow");

  typedef ap_uint<17> height_t;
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
  ap_uint<C::block_shift> steady_samples = 0, samples_below = 0;

  // What the frame's blocks add up to.
  bool lost = false, falling = false;
  ap_uint<16> stride = C::least_stride;
  ap_uint<8> settled_blocks = 0;
  evidence_t evidence = 0;
  ap_uint<heights_t::width + 4> load = 0;  // sixteen times a running mean of `heights`
  bounded_sum<-most_offset, most_offset, 0, move_t::width> baseline;
  bounded_sum<-most_stretch, most_stretch, 0, turn_t::width> stretch;
  bounded_sum<0, 8 * usual_noise, usual_noise, C::block_shift + nudge_t::width> noise;

  // `late` is the block's second half, by when the last block's findings are in use.
  void vote(ap_int<17> y, ap_int<19> z, height_t height, ap_uint<20> noise_in_use, bool steady,
            bool was_steady, bool late) {
#pragma HLS INLINE
    const bool up = steady & was_steady & (y > 0), down = steady & was_steady & (y < 0);
    const height_t weight = (up | down) & (height > C::tail_level) ? height : height_t(0);
    const ap_int<18> lift = weight, drop = -weight;
    accumulate(balance, int(up) - int(down));
    accumulate(tilt, down ? drop : lift);
    accumulate(heights, weight);
    accumulate(steady_samples, late & steady);
    accumulate(samples_below, late & (y < 0));
    const nudge_t nudge = clamp<nudge_t, -reach, reach>(-shl<noise_fraction>(z) - noise_in_use);
    accumulate(roughness, was_steady & (z < 0) ? nudge : nudge_t(0));
  }

  void conclude() {
#pragma HLS INLINE
    const bool searches = steady_samples < block / 32, falls = samples_below > block / 8;
    const ap_uint<16> longer = stride[15] ? stride : ap_uint<16>(stride << 1);
    const ap_uint<16> shorter = stride >= 2 * C::least_stride ? ap_uint<16>(stride >> 1) : stride;
    stride = searches && lost && falls == falling ? longer : shorter;
    lost = searches;
    falling = falls;

    const move_t leap = shl<C::baseline_fraction>(stride), votes = balance;
    const move_t step =
        settled_blocks < 32 ? votes << 2 : settled_blocks < 128 ? votes << 1 : votes;
    baseline.add(!searches ? step : falls ? move_t(-leap) : leap);
    settled_blocks = searches ? ap_uint<8>(0) : ap_uint<8>(settled_blocks + !settled_blocks[7]);

    const bool ample = (evidence >> (C::evidence_shift + gears)) != 0;
    const evidence_t more = evidence + heights;
    evidence = searches ? evidence_t(0) : ample ? evidence : more;
    // A sixteenth of the mean vote.
    const auto steepest = shl<stretch_fraction + fine - 4>(tilt) >> C::evidence_shift;
    auto turn = steepest;
    for (int gear = 1; gear <= gears; ++gear) {
#pragma HLS UNROLL
      if ((evidence >> (C::evidence_shift + gear)) != 0) turn = steepest >> gear;
    }
    stretch.add(searches ? turn_t(0) : clamp<turn_t, -most_turn, most_turn>(turn));
    noise.add(roughness);
    load += heights - (load >> 4);

    balance = 0;
    tilt = 0;
    heights = 0;
    roughness = 0;
    steady_samples = samples_below = 0;
  }

  findings found() const {
#pragma HLS INLINE
    const ap_int<17> offset = rounded<C::baseline_fraction>(baseline.value());
    const ap_int<13> turned = stretch.value() >> fine;
    const ap_int<18> slack = saturate<ap_int<18> >((load >> C::load_shift) + C::offset_slack);
    return {offset, turned, ap_uint<20>(noise.value() >> C::block_shift),
            offset > slack || offset < -slack,
            turned > C::stretch_slack || turned < -C::stretch_slack};
  }
};

}  // namespace pg
#endif
