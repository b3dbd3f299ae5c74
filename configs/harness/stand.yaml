kind: stand
lift: ${scaled:0.03,m} # above the starting pose [m]
hang_s: 1.0 # before it lowers; null never does
lowering_speed: ${scaled:0.03,m/s} # [m/s]
lowest_share: 0.8 # of the trunk's home height: it stays there if the legs give way
release_share: 0.9 # of the weight, that the legs must carry
fade_s: 0.5 # over which it then eases off; 0 lets go at once
