// Gives each pulse its channel, and the weight that makes up for the pulses lost around it.
//
// A lone pulse of duration d is counted if it starts on an open sample and no other starts within
// d + C::gap_samples. The traffic says how likely each is, and the weight is the inverse of both.
//
// Two pulses that overlap can also pass for one, if together they last no more than
// C::single_samples. To estimate those, each counted pulse is paired with the one before it, which
// is independent of it: their sum gets the weight of the offsets at which they would have passed.
//
// C also holds channels, row_shift, typical_offsets (a pair's mean number of those, times 2^4) and
// gain_holder's constants. T holds the chords of logarithm.hpp.
//
// In:   a `pulse`, its `traffic` and its time; the gain and whether to hold it, once a frame.
// Out:  a `channel_tally` and a `segment` for each beat in; a frame's counters; and for each pulse
//       an event: from bit 0, its time (36 bits), its channel times 2^7 (22 bits) and its reasons.
// Rate: a beat a clock.
// Cost: 17 multipliers.
#ifndef PG_GAMMA_PULSE_WEIGHER_HPP
#define PG_GAMMA_PULSE_WEIGHER_HPP
#include "gain_holder.hpp"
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

template <class C, class T> struct pulse_weigher {
  typedef ap_uint<15 + position_fraction> position_t;
  static const int fraction = tally_fraction + weight_rounder::spare;

  bool first = true, holding = false;
  gain_t gain = 0;
  gain_holder<C> holder;
  weight_rounder lone, paired;
  position_t last_position = C::channels << position_fraction;
  duration_t last_duration = C::single_samples;
  count_t counted = 0;
  counter_t overflow = 0, overflow_pairs = 0;

  bool step(hls::stream<pulse::beat_t>& in, hls::stream<traffic::beat_t>& traffics,
            hls::stream<sample_time_t>& times, hls::stream<ap_uint<gain_t::width + 1> >& gains,
            hls::stream<channel_tally::beat_t>& tallies, hls::stream<segment::beat_t>& segments,
            hls::stream<ap_uint<64> >& events, hls::stream<count_t>& counted_out,
            hls::stream<counter_t>& overflow_out, hls::stream<counter_t>& overflow_pairs_out,
            hls::stream<gain_t>& gain_out, hls::stream<count_t>& inside_out,
            hls::stream<count_t>& beside_out, hls::stream<ap_uint<1> >& gain_lost_out) {
#pragma HLS INLINE
    if (in.empty() || traffics.empty() || times.empty() || (first && gains.empty())) return false;
    if (first) {
      const ap_uint<gain_t::width + 1> given = gains.read();
      gain = given;
      holding = C::line > 0 && given[gain_t::width];
    }
    const pulse found = pulse::unpack(in.read());
    const traffic around = traffic::unpack(traffics.read());
    const sample_time_t time = times.read();
    first = found.last;

    const gain_t gain_now = holding ? holder.corrected(gain) : gain;
    const int excess = height_fraction + gain_fraction - position_fraction;
    const position_t position = saturate<position_t>((found.height * gain_now) >> excess);
    if (found.duration != 0) events.write(concat(concat(found.reasons, position), time));
    const bool whole = found.duration != 0 && !found.reasons[clipped_bit] && !found.reasons[reset_bit];
    const ap_int<16> row = position >> (position_fraction + C::row_shift);
    segments.write(segment{row, found.duration, whole, found.last}.pack());

    channel_tally added = {0, 0, 0, 0, found.last};
    if (found.duration != 0 && found.reasons == 0) {
      if (holding) holder.follow(found.height);
      added = weigh(position, found.duration, around, found.last);
      ++counted;
    }
    tallies.write(added.pack());

    if (found.last) {
      counted_out.write(counted);
      overflow_out.write(overflow);
      overflow_pairs_out.write(overflow_pairs);
      gain_out.write(gain_now);
      inside_out.write(holder.inside);
      beside_out.write(holder.beside);
      gain_lost_out.write(holding && (holder.too_low || holder.too_high));
      counted = holder.inside = holder.beside = 0;
      overflow = overflow_pairs = 0;
    }
    return true;
  }

  channel_tally weigh(position_t position, duration_t duration, traffic around, bool last) {
#pragma HLS INLINE
    const int unit = traffic::rate_fraction;
    // -ln(1 - p), to second order: pulses a sample.
    const ap_uint<unit> rate = around.rate + ((around.rate * around.rate) >> (unit + 1));
    const ap_uint<unit + 2> losses = saturate<ap_uint<unit + 2> >(rate * (duration + C::gap_samples));
    const ap_uint<15> log2_e = 23637;  // times 2^14
    const log_t exponent = ((losses * log2_e) >> (unit + 14 - log_fraction)) + (12 << log_fraction);
    const auto weight =
        (around.weight * exp2_of<T, 18>(exponent)) >> (traffic::weight_fraction + 12 - fraction);
    const ap_uint<22> bounded = saturate<ap_uint<22> >(weight);

    // The pulse before was itself a pair now and then, so it stands for a little more than `rate`.
    const ap_uint<unit> pair_share = saturate<ap_uint<unit> >((rate * C::typical_offsets) >> 4);
    const ap_uint<unit + 1> partners = rate + ((rate * pair_share) >> unit);
    const duration_t room = C::single_samples - last_duration;
    const auto half_offsets = concat(duration < room ? duration : room, ap_uint<1>(1));
    const ap_uint<17> share = saturate<ap_uint<17> >((partners * half_offsets) >> (unit + 1 - 16));

    const auto sum = position + last_position;
    last_position = position;
    last_duration = duration;
    channel_tally added = {position >> position_fraction, sum >> position_fraction, lone.round(bounded),
                   paired.round((bounded * share) >> 16), last};
    if (position >= C::channels << position_fraction) {
      overflow += added.weight;
      added.weight = 0;
    }
    if (sum >= C::channels << position_fraction) {
      overflow_pairs += added.pair_weight;
      added.pair_weight = 0;
    }
    return added;
  }
};

}  // namespace pg
#endif
