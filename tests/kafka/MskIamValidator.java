import java.net.URI;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;

/** Takes a token as MSK does: a URL for kafka-cluster:Connect, with a valid Signature Version 4. */
public class MskIamValidator implements AuthenticateCallbackHandler {
  private Map<String, ?> options;

  @Override
  public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> jaas) {
    options = jaas.get(0).getOptions();
  }

  @Override
  public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
    for (Callback callback : callbacks) {
      if (!(callback instanceof OAuthBearerValidatorCallback asked)) {
        throw new UnsupportedCallbackException(callback);
      }
      long now = System.currentTimeMillis();
      if (isSigned(asked.tokenValue())) {
        asked.token(new BasicOAuthBearerToken(asked.tokenValue(), Set.of(), now + 900_000, "iam", now));
      } else {
        asked.error("invalid_token", null, null);
      }
    }
  }

  private boolean isSigned(String token) {
    try {
      URI url = new URI(new String(Base64.getUrlDecoder().decode(token), StandardCharsets.UTF_8));
      var query = new TreeMap<String, String>();
      for (String pair : url.getRawQuery().split("&")) {
        query.put(pair.split("=")[0], pair.split("=")[1]);
      }
      String signature = query.remove("X-Amz-Signature");
      query.remove("User-Agent");
      String date = query.get("X-Amz-Date");
      String scope = date.substring(0, 8) + "/" + options.get("region") + "/kafka-cluster/aws4_request";
      String sorted = query.entrySet().stream().map(Object::toString).collect(Collectors.joining("&"));
      String request = String.join("\n", "GET", "/", sorted, "host:" + url.getHost(), "", "host", sha256(""));
      byte[] key = ("AWS4" + options.get("secret")).getBytes(StandardCharsets.UTF_8);
      for (String part : scope.split("/")) {
        key = hmac(key, part);
      }
      byte[] expected = hmac(key, String.join("\n", "AWS4-HMAC-SHA256", date, scope, sha256(request)));
      return URLDecoder.decode(query.get("Action"), StandardCharsets.UTF_8).equals("kafka-cluster:Connect")
          && HexFormat.of().formatHex(expected).equals(signature);
    } catch (Exception malformed) {
      return false;
    }
  }

  private static String sha256(String text) throws Exception {
    return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(StandardCharsets.UTF_8)));
  }

  private static byte[] hmac(byte[] key, String text) throws Exception {
    Mac mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec(key, "HmacSHA256"));
    return mac.doFinal(text.getBytes(StandardCharsets.UTF_8));
  }

  @Override
  public void close() {}
}
