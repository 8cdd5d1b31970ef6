"""ANSI N42.42-2012: any number of spectra, as XML."""

import re
from datetime import datetime, timedelta
from importlib.metadata import version

from pulsegate.errors import PulsegateError

from .numbers import number_list, require_numbers
from .spectrum import NOT_POISSON, Spectrum

VARIANCE_REMARK = "Variance of each channel:"
_HEAD = """\
<?xml version="1.0" encoding="UTF-8"?>
<RadInstrumentData xmlns="http://physics.nist.gov/N42/2011/N42">
 <RadInstrumentDataCreatorName>pulsegate</RadInstrumentDataCreatorName>
 <RadInstrumentInformation id="instrument">
  <RadInstrumentManufacturerName>unknown</RadInstrumentManufacturerName>
  <RadInstrumentModelName>pulsegate</RadInstrumentModelName>
  <RadInstrumentClassCode>Other</RadInstrumentClassCode>
  <RadInstrumentVersion>
   <RadInstrumentComponentName>Software</RadInstrumentComponentName>
   <RadInstrumentComponentVersion>{version}</RadInstrumentComponentVersion>
  </RadInstrumentVersion>
 </RadInstrumentInformation>
 <RadDetectorInformation id="detector">
  <RadDetectorCategoryCode>Gamma</RadDetectorCategoryCode>
  <RadDetectorKindCode>Other</RadDetectorKindCode>
 </RadDetectorInformation>
"""
_CALIBRATION = """\
 <EnergyCalibration id="calibration"><{kind}>{values}</{kind}></EnergyCalibration>
"""
_REFERENCE = ' energyCalibrationReference="calibration"'
_FRAME = """\
 <RadMeasurement id="Sample{number}">
  <MeasurementClassCode>Foreground</MeasurementClassCode>
  <StartDateTime>{start:%Y-%m-%dT%H:%M:%S.%f}Z</StartDateTime>
  <RealTimeDuration>PT{real_s:.12f}S</RealTimeDuration>
  <Spectrum id="Sample{number}Spectrum" radDetectorInformationReference="detector"{reference}>
{remarks}   <LiveTimeDuration>PT{live_s:.12f}S</LiveTimeDuration>
   <ChannelData compressionCode="None">{counts}</ChannelData>
  </Spectrum>
 </RadMeasurement>
"""
_LISTS = {
    b"ChannelData": "count",
    b"CoefficientValues": "coefficient",
    b"Coefficients": "coefficient",
}


def checked_n42(content: bytes) -> bytes:
    """Whole, and with numbers where they belong. Instruments' XML is often too loose to parse."""
    if b"InstrumentData" in content and not re.search(rb"</[\w:]*InstrumentData\s*>", content):
        raise PulsegateError("the file is cut off: its XML does not end")
    for element in re.finditer(rb"<(?:\w+:)?(%b)\b[^<>]*>([^<]*)" % b"|".join(_LISTS), content):
        require_numbers(element[2], _LISTS[element[1]])
    return content


class N42Text:
    """Each frame's text in turn. They share the first's calibration, and follow from `start`."""

    ending = "</RadInstrumentData>\n"

    def __init__(self, start: datetime) -> None:
        self._start, self._number, self._begun = start, 0, False

    def __call__(self, frame: Spectrum) -> str:
        real_s, live_s, start = frame.real_time_s, frame.live_time_s, self._start
        if not real_s or live_s is None:
            raise PulsegateError("N42 needs a live time and a real time above zero: write CSV")
        self._start, self._number = start + timedelta(seconds=float(real_s)), self._number + 1
        if frame.left_out:
            return ""
        head = "" if self._begun else _HEAD.format(version=version("pulsegate"))
        head += "" if self._begun else _calibration(frame)
        self._begun = True
        return head + _FRAME.format(
            number=self._number,
            start=start,
            real_s=real_s,
            live_s=live_s,
            reference="" if frame.edges_kev is None else _REFERENCE,
            remarks=_remarks(frame),
            counts=number_list(frame.counts),
        )


def _calibration(spectrum: Spectrum) -> str:
    if spectrum.edges_kev is None:
        return ""
    kind, values = "CoefficientValues", spectrum.polynomial_kev
    if values is None:
        kind, values = "EnergyBoundaryValues", spectrum.edges_kev
        if values[0] < 0:
            raise PulsegateError("N42 cannot list bin edges below 0 keV: write CSV")
    return _CALIBRATION.format(kind=kind, values=number_list(values))


def _remarks(spectrum: Spectrum) -> str:
    """The schema has no element for a variance, and readers would add a second spectrum in."""
    if (variance := spectrum.total_variance) is None:
        return ""
    remarks = (NOT_POISSON, f"{VARIANCE_REMARK} {number_list(variance, digits=6)}")
    return "".join(f"   <Remark>{remark}</Remark>\n" for remark in remarks)
