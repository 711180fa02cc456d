import example.SqsHandler;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Invokes the example with a queue's name and id:group:body messages; prints what happened. */
public class Invoke extends SqsHandler {

    @Override
    protected void process(String body) throws Exception {
        System.out.println(body);
        if (body.equals("poison")) {
            throw new Exception("poison");
        }
    }

    public static void main(String[] arguments) {
        List<Object> records = new ArrayList<>();
        for (String message : List.of(arguments).subList(1, arguments.length)) {
            String[] parts = message.split(":", -1);
            records.add(Map.of(
                    "messageId", parts[0],
                    "attributes", Map.of("MessageGroupId", parts[1]),
                    "body", parts[2],
                    "eventSourceARN", "arn:aws:sqs:us-east-1:123456789012:" + arguments[0]));
        }
        System.out.println(new Invoke().handleRequest(Map.of("Records", records)));
    }
}
