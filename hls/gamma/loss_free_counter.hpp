// The live-time and sum-peak corrections: gives each pulse its channel, and the weight that makes up
// for the pulses lost around it.
//
// A lone pulse of duration d is counted if it starts on an open sample and no other starts within
// d + C::gap_samples. The rate estimate says how likely each is, and the weight is the inverse of both.
//
// Two pulses that overlap can also pass for one, if together they last no more than
// C::single_samples. To estimate those, each counted pulse is paired with the one before it, which
// is independent of it: their sum gets the weight of the offsets at which they would have passed.
// On a rough tail, one below the position C::hidden passes anywhere in a larger one's segment or gap.
// That takes out too much, since either may itself be a pair. So every fourth pulse is summed with
// the two before it instead.
//
// A segment that is up to three quarters too long is a real sum, and is tallied for the network with
// the last pulse's weight. That fades at low rates, where such segments are slow lone pulses.
//
// In:   a `pulse`, its `rate_estimate`, its `timing` and its tail; a `weighing` once a frame.
// Out:  a `channel_tally` and a `segment` for each beat in; a frame's counters; an `event` for each pulse.
// Rate: a beat a clock.
// Cost: 18 multipliers, and gain_stabiliser's.
// C:    channels, row_shift, gap_samples, single_samples, delay, hidden; small, the position under which a
//       pulse is near the threshold; fewest, the pulses that the network needs; and what
//       gain_stabiliser.hpp needs. T holds the chords of logarithm.hpp.
#ifndef PG_GAMMA_LOSS_FREE_COUNTER_HPP
#define PG_GAMMA_LOSS_FREE_COUNTER_HPP
#include "gain_stabiliser.hpp"
#include "logarithm.hpp"

namespace pg {

// Rounds weights to a tally's, and carries what is left over to the next so that sums are exact.
struct weight_rounder {
  static const int spare = 12;
  typedef ap_uint<channel_tally::weight_t::width + spare> fine_t;
  ap_uint<spare> carry = 1 << (spare - 1);

  template <class X> channel_tally::weight_t round(X weight) {
#pragma HLS INLINE
    const fine_t sum = clamp<fine_t, 0, (1 << fine_t::width) - (1 << spare)>(weight) + carry;
    carry = sum;
    return sum >> spare;
  }
};

// The mean of about the last 2^Shift values.
template <class T, int Shift, int First> struct running_mean {
  ap_uint<T::width + Shift> total = First << Shift;

  T mean() const {
#pragma HLS INLINE
    return known<T>(total >> Shift);
  }
  void add(T value) {
#pragma HLS INLINE
    total += value - mean();
  }
};

template <class C, class T> struct loss_free_counter {
  static const int fraction = tally_fraction + weight_rounder::spare;
  // Chances and their inverses are times 2^12, and shares of a pulse's weight times 2^16.
  typedef ap_uint<12> chance_t;
  typedef ap_uint<17> inverse_t, share_t;

  bool first = true;
  weighing::beat_t settings = 0;
  gain_stabiliser<C> stabiliser;
  weight_rounder lone, paired;
  running_mean<chance_t, 7, 4095> countable;  // of the segments that start on an open sample
  running_mean<channel_tally::weight_t, 7, 0> pair_size, piled_size;
  ap_uint<2> turn = 0;
  // Of the counted pulse before.
  position_t last_position = 0, last_pair = 0;
  duration_t last_room = 0;
  inverse_t last_rarity = 0;
  share_t last_share = 0;
  channel_tally::weight_t piled_weight = 0;
  count_t counted = 0, small = 0;
  ap_uint<count_t::width + channel_tally::weight_t::width> overflow = 0, overflow_pairs = 0;

  bool step(hls::stream<pulse::beat_t>& in, hls::stream<rate_estimate::beat_t>& rate_estimates,
            hls::stream<timing::beat_t>& timings, hls::stream<height_t>& tails,
            hls::stream<weighing::beat_t>& weighings,
            hls::stream<channel_tally::beat_t>& tallies, hls::stream<segment::beat_t>& segments,
            hls::stream<event::beat_t>& events, hls::stream<count_t>& counted_out,
            hls::stream<count_t>& small_out, hls::stream<ap_uint<1> >& corrected_out,
            hls::stream<noise_t>& pair_noise_out, hls::stream<noise_t>& piled_noise_out,
            hls::stream<counter_t>& overflow_out, hls::stream<counter_t>& overflow_pairs_out,
            hls::stream<gain_t>& gain_out, hls::stream<count_t>& inside_out,
            hls::stream<count_t>& beside_out, hls::stream<status_t>& flags_out) {
#pragma HLS INLINE
    if (in.empty() || rate_estimates.empty() || timings.empty() || tails.empty()) return false;
    if (first && weighings.empty()) return false;
    if (first) settings = weighings.read();
    const weighing set = weighing::unpack(settings);
    const bool holding = C::line > 0 && set.hold_gain;
    const pulse found = pulse::unpack(in.read());
    const rate_estimate around = rate_estimate::unpack(rate_estimates.read());
    const timing time = timing::unpack(timings.read());
    const height_t tail = tails.read();
    first = found.last;

    const gain_t gain_now = holding ? stabiliser.corrected(set.gain) : set.gain;
    const int excess = height_fraction + gain_fraction - position_fraction;
    const position_t position = saturate<position_t>((found.height * gain_now) >> excess);
    const bool over = position >= C::channels << position_fraction;
    const bool whole = found.duration != 0 && !found.reasons[clipped_bit] && !found.reasons[reset_bit];
    const ap_int<16> row = position >> (position_fraction + C::row_shift);
    segments.write(segment{row, found.duration, whole, found.last}.pack());

    channel_tally added = {0, 0, 0, 0, pairs, found.last};
    const bool counts = found.duration != 0 && found.reasons == 0;
    channel_tally::weight_t weight = 0;
    if (counts) {
      if (holding) stabiliser.follow(found.height);
      weight = weigh(added, position, over, found.duration, around);
      ++counted;
      small += position < C::small;
    } else if (found.reasons == 1 << long_bit && found.duration <= 7 * C::single_samples / 4 && !over) {
      added.term_channel = position >> position_fraction;
      added.term_weight = found.duration != 0 ? piled_weight : channel_tally::weight_t(0);
      added.kind = found.duration <= 5 * C::single_samples / 4 ? short_piled : long_piled;
    }
    const bool fast = found.duration != 0 && found.duration != C::delay;
    if (fast && !found.reasons[no_headroom_bit] && !found.reasons[close_before_bit])
      countable.add(counts ? 4095 : 0);
    tallies.write(added.pack());
    const event::tail_t late = saturate<event::tail_t>((tail * gain_now) >> excess);
    if (found.duration != 0) events.write(event{time, position, found.reasons, late, weight, over}.pack());

    if (found.last) {
      counted_out.write(counted);
      small_out.write(small);
      // The network has been trained on no flagged frame, and on none with fewer pulses.
      corrected_out.write(set.corrected && found.status == 0 && counted >= C::fewest);
      // The pairs' mean square over their mean is near twice their mean size at any rate.
      pair_noise_out.write(saturate<noise_t>((pair_size.total >> 6) + 1));
      piled_noise_out.write(piled_size.mean());
      overflow_out.write(overflow);
      overflow_pairs_out.write(overflow_pairs);
      gain_out.write(gain_now);
      inside_out.write(stabiliser.inside);
      beside_out.write(stabiliser.beside);
      flags_out.write(found.status | flag(holding && stabiliser.lost(), gain_lost));
      counted = small = 0;
      stabiliser.new_frame();
      overflow = overflow_pairs = 0;
    }
    return true;
  }

  // Returns the pulse's weight.
  channel_tally::weight_t weigh(channel_tally& added, position_t position, bool over,
                                duration_t duration, rate_estimate around) {
#pragma HLS INLINE
    // -ln(1 - p), to second order: pulses a sample.
    const ap_uint<16> start = around.rate >> (rate_estimate::rate_fraction - 17);
    const ap_uint<rate_estimate::rate_fraction> rate =
        around.rate + ((start * start) >> (35 - rate_estimate::rate_fraction));
    const ap_uint<bits_for(larger(C::single_samples, C::delay))> length = duration;  // it is no longer, or not counted
    const ap_uint<17> log2_e = 94548;  // times 2^16
    const ap_uint<22> losses = saturate<ap_uint<22> >(rate * known<duration_t>(length + C::gap_samples));
    const log_t exponent =
        ((losses * log2_e) >> (rate_estimate::rate_fraction + 16 - log_fraction)) + (12 << log_fraction);
    const inverse_t rarity = exp2_of<T, inverse_t::width>(exponent);
    const ap_uint<22> weight =
        saturate<ap_uint<22> >((around.weight * rarity) >> (rate_estimate::weight_fraction + 12 - fraction));

    // The pulse before stands for those like it: the counted ones, times how rarely one is counted.
    const inverse_t like = (countable.mean() * last_rarity) >> 12;
    const ap_uint<21> partners = saturate<ap_uint<21> >((around.rate * like) >> 12);
    const bool hidden = C::hidden > 0 && last_position < C::hidden && shl<2>(last_position) < position;
    const duration_t offsets = hidden               ? duration_t(length + C::gap_samples)
                               : length < last_room ? duration_t(length)
                                                    : last_room;
    const auto half_offsets = concat(offsets, ap_uint<1>(1));
    const int excess = rate_estimate::rate_fraction + 1 - 16;
    const share_t share = saturate<share_t>((partners * half_offsets) >> excess);

    // Three turns in four stand for all the pairs, and the fourth for all the triples. A triple has
    // the bare rate, which is a little low and so makes up for the pile-up of four.
    const bool triple = turn == 3;
    const ap_uint<17> stands_for = triple ? last_share : share_t(turn == 2 ? 1 << 15 : 1 << 14);
    const ap_uint<17> part = saturate<ap_uint<17> >((share * stands_for) >> 15);  // times 2^15
    // A pulse that only the slow trigger finds is not in the fast pulses' rate, and so in no pair.
    const bool fast = C::delay == 0 || length <= C::single_samples;
    const channel_tally::weight_t size = paired.round(((fast ? weight : ap_uint<22>(0)) * part) >> 15);
    const auto pair = position + last_position;
    const ap_uint<position_t::width + 1> sum = position + (triple ? last_pair : last_position);
    added.kind = triple ? triples : position < C::small || last_position < C::small ? small_pairs : pairs;
    pair_size.add(size);
    ++turn;
    if (fast) {
      last_pair = saturate<position_t>(pair);
      last_position = position;
      last_room = known<duration_t>(C::single_samples - length);
      last_rarity = rarity;
      last_share = saturate<share_t>((rate * half_offsets) >> excess);
    }

    const channel_tally::weight_t own = lone.round(weight), none = 0;
    const bool sum_over = sum >= C::channels << position_fraction;
    added.channel = position >> position_fraction;
    added.term_channel = sum >> position_fraction;
    added.weight = over ? none : own;
    added.term_weight = sum_over ? none : size;
    const channel_tally::weight_t faded = saturate<channel_tally::weight_t>(shl<2>(own - (1 << tally_fraction)));
    piled_weight = faded < own ? faded : own;
    piled_size.add(piled_weight);
    overflow += apart((over ? own : none) + (sum_over && triple ? size : none));
    overflow_pairs += sum_over && !triple ? size : none;
    return own;
  }
};

}  // namespace pg
#endif
