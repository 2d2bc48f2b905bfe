"""Runs a file's jobs: all of them, or those named on the command line."""

import sys

import numpy as np

JOBS = {}
random = np.random.default_rng(1)


def job(function):
    JOBS[function.__name__] = function
    return function


def main():
    for name in sys.argv[1:] or JOBS:
        JOBS[name]()
        print("ok", name, flush=True)
