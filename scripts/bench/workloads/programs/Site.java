// An embedded Tomcat that serves one page on loopback. Usage: Site PORT BODY
import jakarta.servlet.http.*;
import org.apache.catalina.startup.Tomcat;

public class Site {
  public static void main(String[] args) throws Exception {
    byte[] body = args[1].getBytes();
    Tomcat tomcat = new Tomcat();
    tomcat.setPort(Integer.parseInt(args[0]));
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    tomcat.getConnector().setProperty("maxKeepAliveRequests", "-1");
    tomcat.getConnector().setProperty("acceptCount", "1024");
    tomcat.getConnector().setProperty("bindOnInit", "false");
    Tomcat.addServlet(tomcat.addContext("", null), "page", new HttpServlet() {
      protected void doGet(HttpServletRequest request, HttpServletResponse response)
          throws java.io.IOException {
        response.setContentLength(body.length);
        response.getOutputStream().write(body);
      }
    }).addMapping("/");
    Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
    tomcat.start();
    tomcat.getServer().await();
  }
}
