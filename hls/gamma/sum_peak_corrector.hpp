// Takes the sum peaks out of the measured spectrum, and makes the sharpened one beside it.
//
// A window may hold several pulses. Let m be the measured spectrum, v that of single pulses,
// s = m - v the sums, and 2 w the chance that a pulse of each energy joins a given one. Then
//
//     s = w * c        c = v + m + triples s - (w * s) / 3
//
// holds for up to five pulses in a window, where * convolves. Each bin needs only the bins below
// it, so one pass upwards solves this. The analyser blurs a sum once, and not once for each pulse, so
// w is made from the sharp spectrum, which is v plus the peak-shape corrector's shares times the pulses.
//
// A first pass, without the network, finds the number of pulses. The second gives the result.
// The pulses above full scale follow from the same equation for the totals, in a few more rounds.
//
// In:   a frame's chance of pairs and weight above full scale; its tally; the peak-shape corrector's shares.
// Out:  for each bin v and its variance as a `tallied`, and its sharpened counts; then the pulses
//       above full scale on both streams.
// Rate: each pass takes about 2^19 / C::lanes clocks, and `pause` more for each bin.
// Cost: five multipliers and the tally's RAM; for each lane three multipliers and a RAM of c and s.
// C:    lanes, a power of two; first_bin; pairing(bin), which is w over the chance, and
//       triples, both times 2^10.
#ifndef PG_GAMMA_SUM_PEAK_CORRECTOR_HPP
#define PG_GAMMA_SUM_PEAK_CORRECTOR_HPP
#include "beats.hpp"

namespace pg {

static const int partner_fraction = 24;
typedef ap_int<25> partner_t;  // w, times 2^partner_fraction
typedef ap_int<34> carrier_t;  // c, times 2^weight_fraction
static const int coarse_shift = 8;
typedef ap_int<18> coarse_t;   // s, times 2^(weight_fraction - coarse_shift)

// Terms of w * c, times 2^(weight_fraction + 14), and of w * s, times 2^(weight_fraction + 10).
struct terms {
  ap_int<54> sums;
  ap_int<42> echoes;
};

// Lane `Lane` and those below it. Each holds its share of w, and all of c and s.
template <int Lanes, int Pause, int Lane = Lanes - 1> struct convolver {
  ram<partner_t, spectrum_bins / Lanes, Pause> partners;
  ram<carrier_t, spectrum_bins, Pause> carriers;
  ram<coarse_t, spectrum_bins, Pause> coarse_sums;
  convolver<Lanes, Pause, Lane - 1> others;

  // The terms of `bin` from partner `row * Lanes` on. `totals` asks for the cells at 0 instead.
  terms of(ap_uint<10> bin, ap_uint<10> row, bool totals) const {
#pragma HLS INLINE
    const ap_uint<10> partner = row * Lanes + Lane, rest = bin - partner;
    terms all = others.of(bin, row, totals);
    if (totals ? partner == 0 : partner != 0 && partner < bin) {
      const partner_t w = partners.read(row);
      accumulate(all.sums, (w * carriers.read(rest)) >> 10);
      accumulate(all.echoes, (w * coarse_sums.read(rest)) >> 6);
    }
    return all;
  }
  void store(ap_uint<10> bin, partner_t partner, carrier_t carrier, coarse_t sums) {
#pragma HLS INLINE
    if ((bin & (Lanes - 1)) == Lane) partners.write(bin >> (bits_for(Lanes) - 1), partner);
    carriers.write(bin, carrier);
    coarse_sums.write(bin, sums);
    others.store(bin, partner, carrier, sums);
  }
};

template <int Lanes, int Pause> struct convolver<Lanes, Pause, -1> {
  terms of(ap_uint<10>, ap_uint<10>, bool) const {
#pragma HLS INLINE
    return {0, 0};
  }
  void store(ap_uint<10>, partner_t, carrier_t, coarse_t) {
#pragma HLS INLINE
  }
};

template <class C> struct sum_peak_corrector {
  static const int pause = 64;  // clocks for a bin's results to reach the RAMs: enough at 400 MHz
  static const int rounds = 20;
  static_assert(C::lanes >= 1 && (C::lanes & (C::lanes - 1)) == 0, "lanes must be a power of two");
  typedef ap_int<42> total_t;

  ram<tallied::beat_t, spectrum_bins> measured;
  convolver<C::lanes, pause> pairs;

  bool starting = true, loading = false, summing = false, finishing = false, pausing = false;
  bool second = false, totals = false, ending = false;
  cycle<spectrum_bins> bin;
  cycle<pause> wait;
  cycle<rounds> round;
  ap_uint<10> row = 0, rows_left = 0;

  chance_t chance = 0;
  counts_t measured_above = 0, above = 0;
  ap_int<58> sum = 0;
  ap_int<48> echo = 0;
  total_t pulses = 0, paired = 0, all_carriers = 0, all_partners = 0;

  bool step(hls::stream<chance_t>& chances, hls::stream<counts_t>& overflows,
            hls::stream<tallied::beat_t>& tally_in, hls::stream<share_t>& shares,
            hls::stream<tallied::beat_t>& out, hls::stream<counts_t>& sharpened) {
#pragma HLS INLINE
    if (summing) {
      const terms more = pairs.of(bin.index, row, totals);
      sum += more.sums;
      echo += more.echoes;
      ++row;
      finishing = rows_left == 0;
      summing = !finishing;
      --rows_left;
    } else if (pausing) {
      const bool over = wait.advance();
      pausing = !over;
      summing = over && !ending;
      starting = over && ending;
      row = 0;
      rows_left = bin.index >> (bits_for(C::lanes) - 1);
    } else if (finishing) {
      const bool shared = second && !totals;
      if (shared && shares.empty()) return false;
      finish(shared ? shares.read() : share_t(0), out, sharpened);
      advance();
    } else if (loading) {
      if (tally_in.empty()) return false;
      measured.write(bin.index, tally_in.read());
      pausing = bin.advance();
      loading = !pausing;
    } else {
      if (chances.empty() || overflows.empty()) return false;
      chance = chances.read();
      measured_above = overflows.read();
      above = 0;
      pulses = paired = all_carriers = all_partners = 0;
      second = totals = ending = starting = false;
      loading = true;
    }
    return true;
  }

  void finish(share_t share, hls::stream<tallied::beat_t>& out, hls::stream<counts_t>& sharpened) {
#pragma HLS INLINE
    const tallied cell = tallied::unpack(measured.read(bin.index));
    const counts_t subtracted = saturate<counts_t>(rounded<14>(sum));
    const ap_int<26> echoed = saturate<ap_int<26> >(rounded<10>(echo));
    sum = 0;
    echo = 0;
    if (second && !totals) paired += subtracted;
    const counts_t given = totals ? saturate<counts_t>(measured_above + paired) : cell.sum;
    const counts_t solved = saturate<counts_t>(given - subtracted);
    // Half steps, since at high rates whole ones overshoot.
    if (totals) above = (above + solved) >> 1;
    const counts_t single = totals ? above : solved;

    const bool trusted = totals || bin.index >= C::first_bin;
    if (!second && trusted) pulses += solved;
    const counts_t drawn =
        saturate<counts_t>(rounded<share_fraction>(saturate<counts_t>(pulses) * share));
    const counts_t sharp = trusted ? saturate<counts_t>(single + drawn) : single;
    const ap_uint<10> energy = totals ? ap_uint<10>(spectrum_bins - 1) : bin.index;
    const chance_t joining = (chance * C::pairing(energy)) >> 10;
    const int spare = chance_fraction + weight_fraction - partner_fraction;
    const partner_t partner = saturate<partner_t>(rounded<spare>(sharp * joining));
    const carrier_t carrier = single + (totals ? measured_above : cell.sum);
    if (second && !totals) {
      all_partners += partner;
      all_carriers += carrier;
    }
    const int third = 341;  // times 2^10
    const ap_int<32> crowds = (subtracted * C::triples - echoed * third) >> 10;
    pairs.store(bin.index, totals ? saturate<partner_t>(all_partners + partner) : partner,
                saturate<carrier_t>((totals ? all_carriers : total_t(0)) + carrier + crowds),
                saturate<coarse_t>(rounded<coarse_shift>(subtracted)));

    if (totals ? round.last() : second) {
      // The lowest bins hold noise as well as pulses. They are the network's alone.
      out.write(trusted ? tallied{single, cell.squares}.pack() : tallied::beat_t(0));
      sharpened.write(trusted ? sharp : drawn < 0 ? counts_t(0) : drawn);
    }
  }

  void advance() {
#pragma HLS INLINE
    if (totals) {
      ending = round.advance();
    } else if (bin.advance()) {
      totals = second;
      second = true;
    }
    finishing = false;
    pausing = true;
  }
};

}  // namespace pg
#endif
