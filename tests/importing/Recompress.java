package recompress;

import java.io.ByteArrayOutputStream;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.MapFile;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.util.ReflectionUtils;

/** SOURCE TARGET CODEC-TYPE...: has Hadoop write a Nutch crawl again, once for each codec and type. */
public class Recompress {
  /** Stands in for each of Nutch's value classes, and passes its bytes through. */
  public static class Raw implements Writable {
    byte[] bytes;

    public void write(DataOutput out) throws IOException {
      out.write(bytes);
    }

    public void readFields(DataInput in) {
      throw new UnsupportedOperationException();
    }
  }

  public static void main(String[] arguments) throws Exception {
    var source = java.nio.file.Path.of(arguments[0]);
    var files = Files.walk(source).filter(Files::isRegularFile).toList();
    for (String packing : List.of(arguments).subList(2, arguments.length)) {
      for (var file : files) {
        if (file.getFileName().toString().matches("data|part-.*")) {
          var target = new Path(arguments[1] + "/" + packing + "/" + source.relativize(file));
          copy(new Path(file.toString()), target, packing.split("-"));
        }
      }
    }
  }

  static final Configuration conf = new Configuration();

  static void copy(Path source, Path target, String[] packing) throws Exception {
    var codecClass = Class.forName("org.apache.hadoop.io.compress." + packing[0]);
    var codec = (CompressionCodec) ReflectionUtils.newInstance(codecClass, conf);
    var type = CompressionType.valueOf(packing[1]);
    try (var reader = new SequenceFile.Reader(conf, SequenceFile.Reader.file(source))) {
      var values = SequenceFile.Writer.valueClass(reader.getValueClass());
      var packed = SequenceFile.Writer.compression(type, codec);
      if (target.getName().equals("data")) {
        var keys = MapFile.Writer.keyClass(Text.class);
        try (var writer = new MapFile.Writer(conf, target.getParent(), keys, values, packed)) {
          each(reader, writer::append);
        }
      } else {
        var keys = SequenceFile.Writer.keyClass(Text.class);
        try (var writer = SequenceFile.createWriter(conf, SequenceFile.Writer.file(target), keys, values, packed)) {
          each(reader, writer::append);
        }
      }
    }
  }

  interface Append {
    void to(Text key, Writable value) throws IOException;
  }

  static void each(SequenceFile.Reader reader, Append append) throws Exception {
    var value = (Raw) reader.getValueClass().getConstructor().newInstance();
    var stored = reader.createValueBytes();
    for (var key = new DataOutputBuffer(); reader.nextRaw(key, stored) >= 0; key.reset()) {
      var url = new Text();
      url.readFields(new java.io.DataInputStream(new java.io.ByteArrayInputStream(key.getData())));
      var plain = new ByteArrayOutputStream();
      stored.writeUncompressedBytes(new DataOutputStream(plain));
      value.bytes = plain.toByteArray();
      append.to(url, value);
    }
  }
}
