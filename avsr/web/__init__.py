"""The local web page of `avsr serve`, which subtitles uploaded videos."""
