from nbspam.tokenizers.grams import BUCKETS as BUCKETS
