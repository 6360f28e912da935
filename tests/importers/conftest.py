import os

# TensorFlow turns to oneDNN on some processors, and its results then differ: a softmax over a NaN
# is 0 in the other places. The reference must be the same on every machine.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
