import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Properties;

class Print {
    public static void main(String[] args) throws Exception {
        String v = System.getenv("API_TOKEN");
        Properties properties = new Properties();
        properties.put("token", v);
        properties.store(System.out, null);
        properties.storeToXML(System.out, null);
        System.out.println(java.net.URLEncoder.encode(v, StandardCharsets.UTF_8));
        byte[] late = ("x".repeat(50) + v).getBytes(StandardCharsets.UTF_8);
        System.out.println(Base64.getMimeEncoder().encodeToString(late));
    }
}
