import com.amazonaws.services.schemaregistry.common.configs.GlueSchemaRegistryConfiguration;
import com.amazonaws.services.schemaregistry.deserializers.GlueSchemaRegistryDeserializerDataParser;
import com.amazonaws.services.schemaregistry.serializers.SerializationDataEncoder;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.Map;
import java.util.UUID;

/**
 * The classes with which AWS's serializer frames Avro and its deserializer takes the frame off. They call nobody.
 * It takes `frame COMPRESSION UUID AVRO` or `unframe RECORD...`, with bytes in hex.
 */
public class GlueSerde {
  public static void main(String[] arguments) {
    var hex = HexFormat.of();
    if (arguments[0].equals("frame")) {
      var settings = Map.<String, Object>of("region", "eu-west-1", "compression", arguments[1]);
      var encoder = new SerializationDataEncoder(new GlueSchemaRegistryConfiguration(settings));
      System.out.println(hex.formatHex(encoder.write(hex.parseHex(arguments[3]), UUID.fromString(arguments[2]))));
      return;
    }
    var parser = GlueSchemaRegistryDeserializerDataParser.getInstance();
    for (int at = 1; at < arguments.length; at++) {
      byte[] record = hex.parseHex(arguments[at]);
      System.out.println(
          parser.getSchemaVersionId(ByteBuffer.wrap(record))
              + " "
              + hex.formatHex(parser.getPlainData(ByteBuffer.wrap(record))));
    }
  }
}
