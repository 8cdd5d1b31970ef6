// Lays out a frame's results, scaled to the known rate if there is one.
//
// In:   the frame checker's facts; the sum-peak corrector's bins, and its pulses above full scale.
// Out:  the rate in pulses a live sample, times 2^32; every bin's counts, then every bin's
//       variance, then every bin's sharpened counts, then the pulses above full scale, all times
//       2^16; the live samples; and the C::notes further facts as they come. The rate is that of
//       the sharpened counts, which include the pulses under the threshold.
// Rate: a clock for each beat in and each beat out.
// Cost: four multipliers, and two RAMs of the bins.
#ifndef PG_GAMMA_RESULT_FORMATTER_HPP
#define PG_GAMMA_RESULT_FORMATTER_HPP
#include "beats.hpp"
#include "logarithm.hpp"

namespace pg {

template <class C, class T> struct result_formatter {
  typedef ap_int<counter_t::width> fact_t;
  typedef ap_int<48> out_t;
  // One bit each in `phase`.
  enum { known, live, bins, above, total, rate, factor, counts, square, variances, refactor,
         shapes, overflow, samples, notes, phases };

  ram<tallied::beat_t, spectrum_bins> stored;
  ram<counts_t, spectrum_bins> sharpened;
  ap_uint<phases> phase = 1;
  cycle<spectrum_bins> bin;
  cycle<C::notes> note;
  ap_int<43> pulses = 0;
  counts_t pulses_above = 0;
  count_t live_samples = 0;
  bool is_known = false;
  log_t log_known = 0, log_live = 0, log_pulses = 0;
  ap_uint<24> scale = 0;  // times 2^16

  bool step(hls::stream<fact_t>& facts, hls::stream<tallied::beat_t>& in,
            hls::stream<counts_t>& sharp_in, hls::stream<out_t>& out) {
#pragma HLS INLINE
    const bool takes_fact = phase[known] | phase[live] | phase[notes];
    const bool takes_bin = phase[bins] | phase[above];
    if ((takes_fact && facts.empty()) || (takes_bin && (in.empty() || sharp_in.empty()))) return false;
    const fact_t fact = takes_fact ? facts.read() : fact_t(0);
    const tallied::beat_t beat = takes_bin ? in.read() : tallied::beat_t(0);
    const counts_t sharp = takes_bin ? sharp_in.read() : counts_t(0);

    tallied cell = {pulses_above, 0};
    if (phase[counts] | phase[variances]) cell = tallied::unpack(stored.read(bin.index));
    if (phase[shapes]) cell.sum = sharpened.read(bin.index);
    if (phase[bins]) {
      stored.write(bin.index, beat);
      sharpened.write(bin.index, sharp);
    }
    if (phase[above]) pulses_above = sharp;
    pulses = phase[known] ? ap_int<43>(0) : ap_int<43>(pulses + sharp);

    const bool any = pulses > 0 && live_samples != 0;
    if (phase[known] | phase[live] | phase[total]) {
      const counter_t value = phase[total] ? saturate<counter_t>(pulses) : counter_t(fact);
      const log_t logarithm = log2_of<T>(value);
      if (phase[known]) log_known = logarithm;
      if (phase[live]) log_live = logarithm;
      if (phase[total]) log_pulses = logarithm;
    }
    if (phase[known]) is_known = fact != 0;
    if (phase[live]) live_samples = fact;

    ap_uint<32> power = 0;
    const bool rescales = phase[factor] | phase[square] | phase[refactor];
    if (phase[rate] | rescales) {
      const ap_int<26> log_rate = log_pulses - log_live + ((32 - weight_fraction) << log_fraction);
      const ap_int<27> log_scale =
          is_known && any ? ap_int<27>(log_known - log_rate) : ap_int<27>(0);
      const ap_int<29> exponent =
          (phase[square] ? shl<1>(log_scale) : ap_int<28>(log_scale)) + (16 << log_fraction);
      power = exp2_of<T, 32>(saturate<log_t>(phase[rate] ? ap_int<29>(log_rate) : exponent));
    }
    if (rescales) scale = saturate<ap_uint<24> >(power);

    const ap_int<34> variance = shl<weight_fraction - variance_fraction>(cell.squares);
    const ap_int<34> amount = phase[variances] ? variance : ap_int<34>(cell.sum);
    const out_t scaled = saturate<out_t>((amount * scale) >> weight_fraction);
    const out_t plain = phase[rate] ? out_t(any ? power : ap_uint<32>(0))
                        : phase[samples] ? out_t(live_samples) : out_t(fact);
    const bool scales = phase[counts] | phase[variances] | phase[shapes] | phase[overflow];
    if (scales | phase[rate] | phase[samples] | phase[notes]) out.write(scales ? scaled : plain);

    const bool by_bin = phase[bins] | phase[counts] | phase[variances] | phase[shapes];
    if (by_bin ? bin.advance() : !phase[notes] || note.advance())
      phase = shl<1>(phase) | (phase >> int(notes));
    return true;
  }
};

}  // namespace pg
#endif
