#!/bin/bash
set -e
echo "hyperparameters: $SM_HPS"
python /opt/ml/code/count.py "$@" | tee /opt/ml/model/words.txt
