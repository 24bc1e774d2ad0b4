"""Folders on S3 and HDFS. Nothing here is imported until a location names one of them."""
