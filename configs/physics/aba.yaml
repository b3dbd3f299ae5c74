engine: aba
lanes: null
threads: null
