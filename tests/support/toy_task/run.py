from faultsearch.results.run import Run

RUN = Run
