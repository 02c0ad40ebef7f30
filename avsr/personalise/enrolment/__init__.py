"""Enrolment (`avsr enrol`): building a personal vocabulary from silent recordings of phrases.

A "take" is one recording of one phrase.
"""
